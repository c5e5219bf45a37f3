#include "backend/engines/xnnpack/legalize.h"

#include <limits>
#include <numbers>
#include <utility>

#include "backend/graph/expression.h"

namespace tare::xnnpack {
namespace {

// A taller stack of matrices stays one operand, stored verbatim.
constexpr uint64_t kMaxExperts = 4096;

// Writes the nodes that replace one node.
class Rewriter {
 public:
  Rewriter(GraphEditor& editor, const Node& replaced) : editor_(editor), replaced_(replaced) {}

  GraphEditor& editor() const { return editor_; }
  const Node& replaced() const { return replaced_; }
  Value value(ValueId id) const { return editor_.value(id); }
  Value input(size_t position) const { return value(replaced_.inputs[position]); }
  Value output() const { return value(replaced_.outputs[0]); }

  ValueId Scalar(double number) { return editor_.Literal(number, DataType::kFp32); }
  ValueId Emit(Op op, std::vector<ValueId> inputs, const Attributes& attributes = {}, const Value* like = nullptr) {
    return editor_.Emit(op, std::move(inputs), attributes, like);
  }
  ValueId ToFp32(ValueId id) {
    const Value fp32;
    return value(id).type == DataType::kFp32 ? id : Emit(Op::kConvert, {id}, {}, &fp32);
  }

  // The last node, whose output is like the replaced node's and within its limits.
  ValueId Finish(Op op, std::vector<ValueId> inputs, const Attributes& attributes = {}) {
    const Value like = output();
    if (replaced_.limits == Limits() || TraitsOf(op).takes_limits) {
      return editor_.Emit(op, std::move(inputs), attributes, &like, replaced_.limits);
    }
    return Finish(Op::kClamp, {Emit(op, std::move(inputs), attributes, &like)});
  }

 private:
  GraphEditor& editor_;
  const Node& replaced_;
};

ValueId FinishFromFp32(Rewriter& r, ValueId result) {
  return r.Finish(r.output().type == DataType::kFp32 ? Op::kCopy : Op::kConvert, {result});
}

// x/2 (1 + tanh u) = x sigmoid(2u), where u = sqrt(2/pi) (x + 0.044715 x^3).
ValueId ExpandApproxGelu(Rewriter& r) {
  constexpr float kLinearTerm = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  const ValueId x = r.ToFp32(r.replaced().inputs[0]);
  const ValueId cubic = r.Emit(Op::kMultiply, {r.Emit(Op::kSquare, {x}), r.Scalar(0.044715f * kLinearTerm)});
  const ValueId twice_u = r.Emit(Op::kMultiply, {r.Emit(Op::kAdd, {cubic, r.Scalar(kLinearTerm)}), x});
  return FinishFromFp32(r, r.Emit(Op::kMultiply, {x, r.Emit(Op::kSigmoid, {twice_u})}));
}

ValueId ExpandSilu(Rewriter& r) {
  const ValueId x = r.replaced().inputs[0];
  return r.Finish(Op::kMultiply, {x, r.Emit(Op::kSigmoid, {x})});
}

// softmax((query * scale) key^T + mask) value.
ValueId ExpandAttention(Rewriter& r) {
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
  return r.Finish(Op::kTranspose, {result}, Permutation{Inverse(order)});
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
    return r.Emit(Op::kLinear, {a, r.editor().AddValue(expert)}, order, &output);
  }
  const size_t count = stack.shape.from_end(rank - axis);
  std::vector<Expr> products;
  for (size_t i = 0; i < count; ++i) {
    Region region{Shape::Filled(rank, 0), Shape::Filled(rank, 0)};
    region.offsets[axis] = i;
    region.sizes[axis] = 1;
    const ValueId rows = count == 1 || a_shape[axis] == 1 ? a : r.Emit(Op::kSlice, {a}, region);
    const uint64_t size = part.size / count;
    products.emplace_back(r.editor(),
                          MultiplyByExperts(r, rows, {part.constant, part.offset + i * size, size}, axis + 1));
  }
  return Concatenate(std::move(products), axis).id();
}

// XNNPACK would keep a private packed copy of a constant stack. A linear layer per matrix is as fast, is cached,
// and lets the stack be read and released a slice at a time.
ValueId SplitExperts(Rewriter& r) {
  const Value stack = r.input(1);
  Expr a(r.editor(), r.replaced().inputs[0]);
  if (a.type() == DataType::kQdint8) a = {r.editor(), r.editor().producer(a.id())->inputs[0]};
  while (a.rank() < stack.shape.rank() && r.editor().status().ok()) a = MergeAxes(a, 0, 0);
  return MultiplyByExperts(r, a.id(), *stack.data, 0);
}

bool MultipliesByExperts(const Graph& graph, const Node& node) {
  if (node.op != Op::kBatchMatmul || graph.input(node, 0).shape.rank() < 2) return false;
  const Value& b = graph.input(node, 1);
  if (!b.is_constant() || b.shape.rank() < 2 || b.shape.element_count() == 0) return false;
  return b.shape.element_count() / (uint64_t{b.shape.from_end(1)} * b.shape.from_end(2)) <= kMaxExperts;
}

// A computed bias would keep the weights from being packed. With fp32 input and quantized weights,
// XNNPACK multiplies the bias by the weights' scale.
bool NeedsSeparateBias(const Graph& graph, const Node& node) {
  if (ClassOf(node.op) != OpClass::kWeighted || node.inputs.size() < 3 || !graph.input(node, 1).is_constant())
    return false;
  if (graph.input(node, 0).type == DataType::kFp32 && graph.input(node, 1).type != DataType::kFp32) return true;
  return !graph.input(node, 2).is_constant() && !HasTensorScale(graph.output(node).type);
}

ValueId SeparateBias(Rewriter& r) {
  const Node& node = r.replaced();
  const Value output = r.output();
  const ValueId product = r.Emit(node.op, {node.inputs[0], node.inputs[1]}, node.attributes, &output);
  ValueId bias = r.Emit(Op::kReshape, {node.inputs[2]}, NewShape{{0}});
  if (r.input(2).type != output.type) bias = r.Emit(Op::kConvert, {bias}, {}, &output);
  return r.Finish(Op::kAdd, {product, bias});
}

bool HasComputedFp16Weights(const Graph& graph, const Node& node) {
  return node.op == Op::kLinear && !graph.input(node, 1).is_constant() && graph.input(node, 0).type == DataType::kFp16;
}

ValueId ComputeInFp32(Rewriter& r) {
  std::vector<ValueId> inputs;
  for (ValueId id : r.replaced().inputs) inputs.push_back(r.ToFp32(id));
  return FinishFromFp32(r, r.Emit(r.replaced().op, std::move(inputs), r.replaced().attributes));
}

bool IsMeanOfCodes(const Graph& graph, const Node& node) {
  const Quantization& quantization = graph.output(node).quantization;
  return node.op == Op::kGlobalAveragePool && quantization.zero_point != 0 &&
         graph.input(node, 0).quantization == quantization;
}

// XNNPACKs differ in whether they round before or after adding the zero point, which decides ties.
// Without one, all round as ExecuTorch's does. The copies only relabel memory.
ValueId AverageCodes(Rewriter& r) {
  Value codes = r.output();
  codes.quantization.zero_point = 0;
  const ValueId input = r.Emit(Op::kCopy, r.replaced().inputs, {}, &codes);
  return r.Finish(Op::kCopy, {r.Emit(Op::kGlobalAveragePool, {input}, r.replaced().attributes)});
}

bool MovesForeignBits(const Graph& graph, const Node& node) {
  const DataType type = graph.output(node).type;
  return (node.op == Op::kTranspose || node.op == Op::kSlice || node.op == Op::kConcat) &&
         (type == DataType::kInt32 || type == DataType::kBf16);
}

// XNNPACK moves int32 and bf16 wrongly or not at all, so they travel as floats of their size.
ValueId MoveAsFloats(Rewriter& r) {
  const Value floats{r.output().type == DataType::kInt32 ? DataType::kFp32 : DataType::kFp16};
  std::vector<ValueId> inputs;
  for (ValueId id : r.replaced().inputs) inputs.push_back(r.Emit(Op::kCopy, {id}, {}, &floats));
  return r.Finish(Op::kCopy, {r.Emit(r.replaced().op, std::move(inputs), r.replaced().attributes)});
}

bool IsIdentityPool(const Graph& graph, const Node& node) {
  if (node.op != Op::kMaxPool && node.op != Op::kAveragePool) return false;
  const Window& w = node.get<Pooling>().window;
  return std::max({w.height, w.width, w.stride_y, w.stride_x}) == 1 &&
         std::max({w.pad_top, w.pad_right, w.pad_bottom, w.pad_left}) == 0 &&
         graph.input(node, 0).quantization == graph.output(node).quantization;
}

ValueId SkipPool(Rewriter& r) { return r.Finish(Op::kCopy, r.replaced().inputs); }

// In place of a max pool's padding, XNNPACK reads a pixel that it takes to be in the window. With dilation, or a window
// that is all padding, that pixel may be outside the window or the image.
bool NeedsRealPadding(const Graph&, const Node& node) {
  if (node.op != Op::kMaxPool) return false;
  const Window& w = node.get<Pooling>().window;
  const uint32_t rows = std::max(w.pad_top, w.pad_bottom);
  const uint32_t columns = std::max(w.pad_left, w.pad_right);
  return rows >= w.height || columns >= w.width || (rows + columns > 0 && std::max(w.dilation_y, w.dilation_x) > 1);
}

ValueId PadBeforePooling(Rewriter& r) {
  Window w = r.replaced().get<Pooling>().window;
  const Padding padding{.before = {0, std::exchange(w.pad_top, 0), std::exchange(w.pad_left, 0), 0},
                        .after = {0, std::exchange(w.pad_bottom, 0), std::exchange(w.pad_right, 0), 0},
                        .fill = -std::numeric_limits<float>::infinity()};
  return r.Finish(Op::kMaxPool, {r.Emit(Op::kPad, r.replaced().inputs, padding)}, Pooling{w});
}

bool HasOutputPaddingPastStride(const Graph&, const Node& node) {
  if (node.op != Op::kTransposedConv) return false;
  const auto& conv = node.get<Convolution>();
  return conv.extra_rows >= conv.window.stride_y || conv.extra_columns >= conv.window.stride_x;
}

// PyTorch allows that up to the dilation, and XNNPACK does not. A row of zeros in the input adds a stride of rows to
// the output, and changes no other.
ValueId PadTransposedConvInput(Rewriter& r) {
  Convolution conv = r.replaced().get<Convolution>();
  const Padding padding{
      .before = {0, 0, 0, 0},
      .after = {0, conv.extra_rows / conv.window.stride_y, conv.extra_columns / conv.window.stride_x, 0}};
  conv.extra_rows %= conv.window.stride_y;
  conv.extra_columns %= conv.window.stride_x;
  std::vector<ValueId> inputs = r.replaced().inputs;
  if (const Value input = r.input(0); input.type == DataType::kQdint8) {
    const ValueId padded = r.Emit(Op::kPad, r.editor().producer(inputs[0])->inputs, padding);
    inputs[0] = r.Emit(Op::kConvert, {padded}, {}, &input);
  } else {
    inputs[0] = r.Emit(Op::kPad, {inputs[0]}, padding);
  }
  return r.Finish(Op::kTransposedConv, std::move(inputs), conv);
}

template <Op kOp>
bool Is(const Graph&, const Node& node) {
  return node.op == kOp;
}

struct Workaround {
  bool (*applies)(const Graph&, const Node&);
  ValueId (*rewrite)(Rewriter&);
};

constexpr Workaround kWorkarounds[] = {
    {Is<Op::kApproxGelu>, ExpandApproxGelu},
    {Is<Op::kSilu>, ExpandSilu},
    {Is<Op::kAttention>, ExpandAttention},
    {MultipliesByExperts, SplitExperts},
    {NeedsSeparateBias, SeparateBias},
    {HasComputedFp16Weights, ComputeInFp32},
    {IsMeanOfCodes, AverageCodes},
    {MovesForeignBits, MoveAsFloats},
    {NeedsRealPadding, PadBeforePooling},
    {IsIdentityPool, SkipPool},
    {HasOutputPaddingPastStride, PadTransposedConvInput},
};

const Workaround* WorkaroundFor(const Graph& graph, const Node& node) {
  const auto* found = std::ranges::find_if(kWorkarounds, [&](const Workaround& w) { return w.applies(graph, node); });
  return found != std::end(kWorkarounds) ? found : nullptr;
}

}  // namespace

bool NeedsLegalizing(const Graph& graph, const Node& node) { return WorkaroundFor(graph, node) != nullptr; }

std::optional<ValueId> Legalize(GraphEditor& editor, const Node& node) {
  const Workaround* workaround = WorkaroundFor(editor.graph(), node);
  Rewriter rewriter(editor, node);
  return workaround != nullptr ? std::optional(workaround->rewrite(rewriter)) : std::nullopt;
}

}  // namespace tare::xnnpack
