#include "backend/compiler/lower.h"

#include <limits>
#include <map>
#include <numbers>
#include <unordered_map>
#include <utility>

#include "backend/compiler/rewriter.h"

namespace tare {
namespace {

constexpr size_t kMaxConcatInputs = 5;
// A taller stack of matrices stays one operand, stored verbatim.
constexpr uint64_t kMaxExperts = 4096;

void FinishFromFp32(Rewriter& r, ValueId result) {
  r.Finish(r.output().type == DataType::kFp32 ? Op::kCopy : Op::kConvert, {result});
}

// x/2 (1 + tanh u) = x sigmoid(2u), where u = sqrt(2/pi) (x + 0.044715 x^3).
void ExpandApproxGelu(Rewriter& r) {
  constexpr float kLinearTerm = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  const ValueId x = r.ToFp32(r.replaced().inputs[0]);
  const ValueId cubic = r.Emit(Op::kMultiply, {r.Emit(Op::kSquare, {x}), r.Scalar(0.044715f * kLinearTerm)});
  const ValueId twice_u = r.Emit(Op::kMultiply, {r.Emit(Op::kAdd, {cubic, r.Scalar(kLinearTerm)}), x});
  FinishFromFp32(r, r.Emit(Op::kMultiply, {x, r.Emit(Op::kSigmoid, {twice_u})}));
}

// softmax((query * scale) key^T + mask) value.
void ExpandAttention(Rewriter& r) {
  const std::vector<ValueId>& in = r.replaced().inputs;
  ValueId query = r.Emit(Op::kMultiply, {in[0], in[3]});
  // Keys that all heads share lack the axis of heads, and broadcast against it once it is outermost.
  const size_t rank = r.input(0).shape.rank();
  const bool move_heads = rank > 3 && r.input(1).shape.rank() < rank;
  Shape order;
  if (move_heads) {
    order.push_back(rank - 3);
    for (size_t axis = 0; axis < rank; ++axis) {
      if (axis != rank - 3) order.push_back(axis);
    }
    query = r.Emit(Op::kTranspose, {query}, Permutation{order});
  }
  const ValueId logits = r.Emit(Op::kBatchMatmul, {query, in[1]}, Product{.transposed = true});
  const ValueId weights = r.Emit(Op::kSoftmax, {r.Emit(Op::kAdd, {logits, in[4]})});
  const ValueId result = r.Emit(Op::kBatchMatmul, {weights, in[2]}, Product());
  if (!move_heads) return r.Finish(Op::kCopy, {result});
  constexpr std::array<size_t, kMaxRank> kAxes = {0, 1, 2, 3, 4, 5};
  r.Finish(Op::kTranspose, {result}, Permutation{Unpermute(Shape::Of(std::span(kAxes).first(rank)), order)});
}

ValueId Concatenate(Rewriter& r, std::vector<ValueId> parts, uint32_t axis) {
  while (parts.size() > 1) {
    std::vector<ValueId> joined;
    for (size_t i = 0; i < parts.size(); i += kMaxConcatInputs) {
      std::vector<ValueId> group(parts.begin() + i, parts.begin() + std::min(parts.size(), i + kMaxConcatInputs));
      joined.push_back(group.size() == 1 ? group[0] : r.Emit(Op::kConcat, std::move(group), Axis{axis}));
    }
    parts = std::move(joined);
  }
  return parts[0];
}

// The product of `a` with the matrices in `part` of the stack, which still has the axes from `axis` on.
ValueId MultiplyByExperts(Rewriter& r, ValueId a, const ConstantSlice& part, uint32_t axis) {
  const Value stack = r.input(1);
  const Shape a_shape = r.value(a).shape;
  const size_t rank = a_shape.rank();
  if (axis + 2 == rank) {
    Value expert{stack.type, {stack.shape.from_end(2), stack.shape.from_end(1)}, stack.quantization, part};
    // [K, N] is the plain order for a product, and the transposed one for a linear layer.
    const Product order{.transposed = !r.replaced().get<Product>().transposed};
    expert.quantization.channel_axis = order.transposed ? 1 : 0;
    const Value input = r.input(0);
    const Value output = r.output();
    if (input.type == DataType::kQdint8) a = r.Emit(Op::kConvert, {a}, {}, &input);
    return r.Emit(Op::kLinear, {a, r.AddValue(expert)}, order, &output);
  }
  const size_t count = stack.shape.from_end(rank - axis);
  std::vector<ValueId> products;
  for (size_t i = 0; i < count; ++i) {
    Region region{Shape::Filled(rank, 0), Shape::Filled(rank, 0)};
    region.offsets[axis] = i;
    region.sizes[axis] = 1;
    const ValueId rows = count == 1 || a_shape[axis] == 1 ? a : r.Emit(Op::kSlice, {a}, region);
    const uint64_t size = part.size / count;
    products.push_back(MultiplyByExperts(r, rows, {part.constant, part.offset + i * size, size}, axis + 1));
  }
  return Concatenate(r, std::move(products), axis);
}

// XNNPACK would keep a private packed copy of a constant stack. A linear layer per matrix is as fast, is cached,
// and lets the stack be read and released a slice at a time.
void SplitExperts(Rewriter& r, ValueId unquantized_a) {
  const Value stack = r.input(1);
  ValueId a = unquantized_a;
  if (const Value like = r.value(a); like.shape.rank() < stack.shape.rank()) {
    const ValueId raised = r.Emit(Op::kMultiply, {r.ToFp32(a), r.Scalar(1, stack.shape.rank())});
    a = like.type == DataType::kFp32 ? raised : r.Emit(Op::kConvert, {raised}, {}, &like);
  }
  r.Finish(Op::kCopy, {MultiplyByExperts(r, a, *stack.data, 0)});
}

bool IsStackOfExperts(const Value& b) {
  if (!b.is_constant() || b.shape.rank() < 2 || b.shape.element_count() == 0) return false;
  return b.shape.element_count() / (uint64_t{b.shape.from_end(1)} * b.shape.from_end(2)) <= kMaxExperts;
}

// A computed bias would keep the weights from being packed. With fp32 input and quantized weights,
// XNNPACK multiplies the bias by the weights' scale.
bool NeedsSeparateBias(const Graph& graph, const Node& node) {
  if (node.inputs.size() < 3 || !graph.input(node, 1).is_constant()) return false;
  if (graph.input(node, 0).type == DataType::kFp32 && graph.input(node, 1).type != DataType::kFp32) return true;
  return !graph.input(node, 2).is_constant() && !HasTensorScale(graph.output(node).type);
}

void SeparateBias(Rewriter& r) {
  const Node& node = r.replaced();
  const Value output = r.output();
  const ValueId product = r.Emit(node.op, {node.inputs[0], node.inputs[1]}, node.attributes, &output);
  ValueId bias = r.Emit(Op::kReshape, {node.inputs[2]}, NewShape{{0}});
  if (r.input(2).type != output.type) bias = r.Emit(Op::kConvert, {bias}, {}, &output);
  r.Finish(Op::kAdd, {product, bias});
}

void ComputeInFp32(Rewriter& r) {
  std::vector<ValueId> inputs;
  for (ValueId id : r.replaced().inputs) inputs.push_back(r.ToFp32(id));
  FinishFromFp32(r, r.Emit(r.replaced().op, std::move(inputs), r.replaced().attributes));
}

bool IsMeanOfCodes(const Graph& graph, const Node& node) {
  const Quantization& quantization = graph.output(node).quantization;
  return node.op == Op::kGlobalAveragePool && quantization.zero_point != 0 &&
         graph.input(node, 0).quantization == quantization;
}

// XNNPACKs differ in whether they round before or after adding the zero point, which decides ties.
// Without one, all round as ExecuTorch's does. The copies only relabel memory.
void AverageCodes(Rewriter& r) {
  Value codes = r.output();
  codes.quantization.zero_point = 0;
  const ValueId input = r.Emit(Op::kCopy, r.replaced().inputs, {}, &codes);
  r.Finish(Op::kCopy, {r.Emit(Op::kGlobalAveragePool, {input}, r.replaced().attributes)});
}

bool MovesForeignBits(const Graph& graph, const Node& node) {
  const DataType type = graph.output(node).type;
  return (node.op == Op::kTranspose || node.op == Op::kSlice || node.op == Op::kConcat) &&
         (type == DataType::kInt32 || type == DataType::kBf16);
}

// XNNPACK moves int32 and bf16 wrongly or not at all, so they travel as floats of their size.
void MoveAsFloats(Rewriter& r) {
  const Value floats{r.output().type == DataType::kInt32 ? DataType::kFp32 : DataType::kFp16};
  std::vector<ValueId> inputs;
  for (ValueId id : r.replaced().inputs) inputs.push_back(r.Emit(Op::kCopy, {id}, {}, &floats));
  r.Finish(Op::kCopy, {r.Emit(r.replaced().op, std::move(inputs), r.replaced().attributes)});
}

bool IsIdentityPool(const Node& node) {
  if (node.op != Op::kMaxPool && node.op != Op::kAveragePool) return false;
  const Window& w = node.get<Pooling>().window;
  return std::max({w.height, w.width, w.stride_y, w.stride_x}) == 1 &&
         std::max({w.pad_top, w.pad_right, w.pad_bottom, w.pad_left}) == 0;
}

// In place of a max pool's padding, XNNPACK reads a pixel that it takes to be in the window. With dilation, or a window
// that is all padding, that pixel may be outside the window or the image.
bool NeedsRealPadding(const Node& node) {
  if (node.op != Op::kMaxPool) return false;
  const Window& w = node.get<Pooling>().window;
  const uint32_t rows = std::max(w.pad_top, w.pad_bottom);
  const uint32_t columns = std::max(w.pad_left, w.pad_right);
  return rows >= w.height || columns >= w.width || (rows + columns > 0 && std::max(w.dilation_y, w.dilation_x) > 1);
}

void PadBeforePooling(Rewriter& r) {
  Window w = r.replaced().get<Pooling>().window;
  const Padding padding{.before = {0, std::exchange(w.pad_top, 0), std::exchange(w.pad_left, 0), 0},
                        .after = {0, std::exchange(w.pad_bottom, 0), std::exchange(w.pad_right, 0), 0},
                        .fill = -std::numeric_limits<float>::infinity()};
  r.Finish(Op::kMaxPool, {r.Emit(Op::kPad, r.replaced().inputs, padding)}, Pooling{w});
}

class Lowering {
 public:
  explicit Lowering(Graph& graph) : graph_(graph) {}

  void Add(Node node) {
    if (graph_.values.size() > kMaxValues) return;
    for (ValueId& id : node.inputs) {
      if (const auto same = replacements_.find(id); same != replacements_.end()) id = same->second;
    }
    if (!IsRepeatedQuantization(node) && !Expand(node)) graph_.nodes.push_back(std::move(node));
  }

 private:
  bool IsRepeatedQuantization(const Node& node) {
    const Value& output = graph_.output(node);
    if (output.type != DataType::kQdint8) return false;
    unquantized_[node.outputs[0]] = node.inputs[0];
    const auto [first, is_first] = quantized_.try_emplace(
        {node.inputs[0], output.quantization.row_rank, output.quantization.group_size}, node.outputs[0]);
    if (!is_first) replacements_[node.outputs[0]] = first->second;
    return !is_first;
  }

  bool Expand(const Node& node) {
    Rewriter r(graph_, node, [this](Node part) { Add(std::move(part)); });
    if (node.op == Op::kApproxGelu) {
      ExpandApproxGelu(r);
    } else if (node.op == Op::kAttention) {
      ExpandAttention(r);
    } else if (node.op == Op::kBatchMatmul && IsStackOfExperts(graph_.input(node, 1)) &&
               graph_.input(node, 0).shape.rank() >= 2) {
      const auto source = unquantized_.find(node.inputs[0]);
      SplitExperts(r, source != unquantized_.end() ? source->second : node.inputs[0]);
    } else if (FactsOf(node.op).family == Family::kWeighted && NeedsSeparateBias(graph_, node)) {
      SeparateBias(r);
    } else if (node.op == Op::kLinear && !graph_.input(node, 1).is_constant() && r.input(0).type == DataType::kFp16) {
      ComputeInFp32(r);
    } else if (IsMeanOfCodes(graph_, node)) {
      AverageCodes(r);
    } else if (MovesForeignBits(graph_, node)) {
      MoveAsFloats(r);
    } else if (NeedsRealPadding(node)) {
      PadBeforePooling(r);
    } else if (IsIdentityPool(node) && r.input(0).quantization == r.output().quantization) {
      r.Finish(Op::kCopy, node.inputs);
    } else {
      return false;
    }
    return true;
  }

  Graph& graph_;
  std::map<std::array<uint32_t, 3>, ValueId> quantized_;  // by input, row rank and group size
  std::unordered_map<ValueId, ValueId> unquantized_;
  std::unordered_map<ValueId, ValueId> replacements_;
};

void RemoveDeadNodes(Graph& graph) {
  std::vector<bool> needed(graph.values.size());
  for (const Port& port : graph.outputs) needed[port.value] = true;
  const auto is_dead = [&](const Node& node) {
    return std::ranges::none_of(node.outputs, [&](ValueId id) { return needed[id]; });
  };
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (is_dead(*node)) continue;
    for (ValueId id : node->inputs) needed[id] = true;
  }
  std::erase_if(graph.nodes, is_dead);
}

// An output may be an input, a constant, or another output.
void GiveOutputsTheirOwnValues(Graph& graph) {
  std::vector<bool> available(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (ValueId id : node.outputs) available[id] = true;
  }
  for (Port& port : graph.outputs) {
    if (available[port.value]) {
      available[port.value] = false;
      continue;
    }
    Value copy = graph.values[port.value];
    copy.data.reset();
    const auto number = static_cast<uint32_t>(graph.nodes.size());
    graph.nodes.push_back(
        {.op = Op::kCopy, .inputs = {port.value}, .outputs = {graph.AddValue(copy)}, .number = number});
    port.value = graph.nodes.back().outputs[0];
  }
}

}  // namespace

Status Lower(Graph& graph) {
  GiveOutputsTheirOwnValues(graph);
  Lowering lowering(graph);
  for (Node& node : std::exchange(graph.nodes, {})) lowering.Add(std::move(node));
  if (graph.values.size() > kMaxValues)
    return Unsupported("the graph expands past the limit of ", kMaxValues, " values");
  RemoveDeadNodes(graph);
  return {};
}

}  // namespace tare
