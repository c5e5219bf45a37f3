// A model's method, as readers make it, passes rewrite it and engines run it.
//
// It is plain data in dataflow form: no node changes a value, not even a KV cache, so a pass may reorder, share or drop
// any of them. Updating state in place is the planner's business. A constant is a handle and not bytes, so a whole
// compile can go by without reading a weight.
#pragma once

#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backend/graph/constant.h"
#include "backend/graph/data_type.h"
#include "backend/graph/op.h"
#include "backend/graph/shape.h"

namespace tare {

inline constexpr size_t kMaxNodes = 1 << 18;
inline constexpr size_t kMaxValues = 1 << 20;

// Asks for a scale for each run of this many activations. XNNPACK gives each row one regardless.
inline constexpr uint32_t kActivationGroup = 32;

using ValueId = uint32_t;

// real = (stored - zero_point) * scale. Which fields count depends on the value's type.
struct Quantization {
  float scale = 1;
  int32_t zero_point = 0;
  std::optional<ConstantSlice> scales;  // per channel or per group, in place of `scale`
  uint32_t channel_axis = 0;
  uint32_t group_size = 0;  // qd8: 0, or kActivationGroup
  uint32_t row_rank = 1;    // qd8: how many trailing axes share a scale

  friend bool operator==(const Quantization&, const Quantization&) = default;
};

struct Value {
  DataType type = DataType::kFp32;
  Shape shape;  // in memory order, and an upper bound where shapes vary
  Quantization quantization;
  std::optional<ConstantSlice> data;
  std::optional<double> literal;  // of a constant with one element, if the reader knows it
  Extents extents;                // the shape in terms of the inputs' shapes, once the graph has `sizes`

  bool is_constant() const { return data.has_value(); }
};

// The range that a node's output is clamped to.
struct Limits {
  float min = -std::numeric_limits<float>::infinity();
  float max = std::numeric_limits<float>::infinity();

  friend bool operator==(const Limits&, const Limits&) = default;
};

struct Node {
  Op op = Op::kCopy;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  Attributes attributes;
  Limits limits;
  uint32_t number = 0;  // its place in the model as written, which messages keep using after rewrites
  bool fused = false;   // stands for several nodes of the model

  template <typename Kind>
  const Kind& get() const {
    return std::get<Kind>(attributes);
  }
};

// "node 3 (linear)"
inline std::string ToString(const Node& node) { return Concat("node ", node.number, " (", node.op, ")"); }

// An input or output of a graph.
struct Port {
  static constexpr uint32_t kAllAxes = (1 << kMaxRank) - 1;

  ValueId value = 0;
  uint32_t dynamic_axes = 0;  // bit i: axis i of an input may be shorter than declared
  Shape dim_order;            // memory axis i is logical axis dim_order[i]; empty when they agree
  bool scalar = false;        // logically of rank 0, though held as [1]
};

// A buffer that a run leaves for the next.
struct State {
  ValueId before = 0;  // written by no node
  ValueId after = 0;
  std::optional<ValueId> initial;  // a constant; otherwise zeros
};

class PackedFile;

// Nodes are in execution order, and each value is written once.
struct Graph {
  std::vector<Constant> constants;
  std::vector<Value> values;
  std::vector<Node> nodes;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<State> states;
  std::shared_ptr<SizeTable> sizes;  // null until extents are inferred

  // Set for a packed model: the file with its entries, which Compile takes, and the id of their kernels::CodeOrder.
  std::shared_ptr<const PackedFile> packed;
  std::string packed_code_order;

  ValueId AddValue(const Value& value) {
    values.push_back(value);
    return values.size() - 1;
  }

  ConstantSlice AddConstant(Constant constant) {
    constants.push_back(std::move(constant));
    return {static_cast<uint32_t>(constants.size() - 1), 0, constants.back().size};
  }

  const Value& input(const Node& node, size_t position) const { return values[node.inputs[position]]; }
  const Value& output(const Node& node) const { return values[node.outputs[0]]; }
  const std::string& name(const ConstantSlice& slice) const { return constants[slice.constant].name; }
};

}  // namespace tare
