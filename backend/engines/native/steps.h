#pragma once

// The native engine's steps, a file for each kind. Their nodes have passed CanRun, and their entries are whole.

#include "backend/engines/engine.h"
#include "kernels/kernels.h"

namespace tare::native {

using Binder = std::unique_ptr<Step>(const kernels::KernelSet& set, const StepContext& context);

Binder BindLinear;  // a row chain if there is one, a convert to qd8, and the linear layers that consume it
Binder BindDense;
Binder BindStaticInt8;
Binder BindRowChain;
Binder BindBatchMatmul;
Binder BindGather;
Binder BindCachedAttention;
Binder BindShortConv;
Binder BindLengthSwitch;
Binder BindTiledAttention;
Binder BindExperts;

// A linear layer, or a convolution of one group, in fp32 or fp16 and with constant weights and bias.
bool IsDense(const Graph& graph, const Node& node);
Job DensePackingJob(const kernels::KernelSet& set, const Graph& graph, const Node& node);
uint64_t DenseEntryBytes(const kernels::KernelSet& set, const Graph& graph, const Node& node);

// Such a layer from int8 to int8.
bool IsStaticInt8(const Graph& graph, const Node& node);
Job StaticInt8PackingJob(const kernels::KernelSet& set, const Graph& graph, const Node& node);
uint64_t StaticInt8EntryBytes(const Graph& graph, const Node& node);

// Gives a tiled attention strided views of its operands, so that it reads them in place and nothing is copied.
std::optional<ValueId> ViewOperandsInPlace(GraphEditor& editor, const Node& attention);

inline kernels::FloatType FloatTypeOf(const Value& value) {
  return value.type == DataType::kFp16 ? kernels::FloatType::kFp16 : kernels::FloatType::kFp32;
}

template <typename T>
T* AddressOf(std::span<std::byte* const> addresses, ValueId value) {
  return reinterpret_cast<T*>(addresses[value]);
}

// One node's operands during a run.
struct Operands {
  struct Tensor {
    DataType type;
    const Shape& shape;
    std::byte* data;

    size_t count() const { return shape.element_count(); }
    std::byte* At(int64_t index) const { return data + index * static_cast<int64_t>(ElementSize(type)); }
    template <typename T>
    std::span<T> As() const {
      return {reinterpret_cast<T*>(data), count()};
    }
  };

  Tensor Of(ValueId id) const { return {graph.values[id].type, shapes[id], addresses[id]}; }
  Tensor input(size_t position) const { return Of(node.inputs[position]); }
  Tensor output() const { return Of(node.outputs[0]); }

  const Graph& graph;
  const Node& node;
  std::span<const Shape> shapes;
  std::span<std::byte* const> addresses;
  std::span<const int64_t> sizes;
  pthreadpool_t pool;
};

// An operator that needs no weights, scratch or preparation is just a function, for any type that its row allows.
using PlainKernel = Status(const Operands& operands);

PlainKernel RunElementwise;
bool HasElementwiseKernel(Op op);
PlainKernel RunReduction, RunCumulativeSum, RunArgSort;
PlainKernel RunCopy, RunStridedCopy, RunConcat;
PlainKernel RunRange, RunTake, RunPut, RunWrapIndex, RunRotaryTable;

// A tensor as [outer, extent, inner] around one axis.
struct AroundAxis {
  AroundAxis(const Shape& shape, size_t axis) : extent(shape[axis]) {
    for (size_t i = 0; i < shape.rank(); ++i) (i < axis ? outer : inner) *= i == axis ? 1 : shape[i];
  }

  size_t outer = 1, extent, inner = 1;
};

// Where an operand's elements are for each index into all but the last `spared` axes of the output it is broadcast to.
ConcreteLayout BroadcastLayout(const Shape& operand, const Shape& output, size_t spared);

}  // namespace tare::native
