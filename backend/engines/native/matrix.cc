#include "backend/engines/native/matrix.h"

#include "backend/engines/weight_sources.h"

namespace tare::native {
namespace {

using kernels::Scaling;

// There is no kernel for qc4 per block.
Scaling FinestScaling(const Value& weights) {
  return weights.type == DataType::kQcint4 ? Scaling::kPerRow : Scaling::kPerBlock;
}

Value ExpertOf(Value stack, size_t expert, size_t experts) {
  stack.shape[0] /= experts;
  for (ConstantSlice* slice : {&*stack.data, &*stack.quantization.scales}) {
    slice->size /= experts;
    slice->offset += expert * slice->size;
  }
  return stack;
}

}  // namespace

kernels::WeightShape Matrix::shape() const {
  const size_t group_size = HasGroupScales(weights.type) ? weights.quantization.group_size : 0;
  return {*WeightFormatOf(weights.type), weights.shape[0], weights.shape[1], group_size};
}

bool Matrix::HasKernel(const kernels::KernelSet& set) const {
  return WeightFormatOf(weights.type) && QuantizedLinear::Supports(shape()) &&
         set.For(shape().format, scaling).matmul != nullptr;
}

Job Matrix::PackingJob(const kernels::KernelSet& set, const Graph& graph) const {
  const auto pack = [*this, &set, &graph](std::span<const SharedBytes> sources, pthreadpool_t pool) -> Result<Block> {
    TARE_TRY(CheckScales(graph, weights, sources[1].bytes, ScaleRule::kFinite));
    const QuantizedLinear linear(set, shape().WithRowsIn(sources[0].bytes.size()), scaling);
    TARE_ASSIGN(Block packed, Block::Allocate(linear.packed_bytes()));
    linear.Pack({sources[0].bytes.data(), sources[1].bytes.data(), bias ? sources[2].bytes.data() : nullptr,
                 weights.quantization.zero_point},
                packed.data(), pool);
    return packed;
  };
  const auto [format, channels, depth, group_size] = shape();
  const int32_t zero_point = weights.quantization.zero_point;
  Job job{.kind = "native linear",
          .layout =
              Fingerprint().Add(format, uint64_t{channels}, uint64_t{depth}, uint64_t{group_size}, zero_point).Finish(),
          .packer = Fingerprint().Add(set.order.id).Finish(),
          .sources = {*weights.data, *weights.quantization.scales},
          .pack = pack,
          .stored = StoredLayout::OfQuantized(set.order, shape(), zero_point, /*whole_sources=*/bias ? 3 : 2)};
  if (bias) job.sources.push_back(*bias);
  return job;
}

std::vector<Matrix> MatricesOf(const Graph& graph, const Node& node) {
  std::vector<Matrix> matrices;
  if (node.op == Op::kLinear && graph.input(node, 0).type == DataType::kQdint8) {
    const Value& weights = graph.input(node, 1);
    const bool by_group = graph.input(node, 0).quantization.group_size != 0;
    matrices.push_back({.weights = weights,
                        .bias = node.inputs.size() > 2 ? graph.input(node, 2).data : std::nullopt,
                        .scaling = by_group ? FinestScaling(weights) : Scaling::kPerRow});
  } else if (node.op == Op::kGather && HasScaleTable(graph.input(node, 1).type)) {
    matrices.push_back({.weights = graph.input(node, 1), .scaling = FinestScaling(graph.input(node, 1))});
  } else if (node.op == Op::kRoutedExperts) {
    const size_t experts = graph.input(node, 2).shape[0] / graph.input(node, 4).shape[1];
    for (size_t i = 0; i < 3 * experts; ++i) {
      const Value& stack = graph.input(node, 2 + i % 3);
      matrices.push_back({.weights = ExpertOf(stack, i / 3, experts), .scaling = FinestScaling(stack)});
    }
  }
  return matrices;
}

}  // namespace tare::native
