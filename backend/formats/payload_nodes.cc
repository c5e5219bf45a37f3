#include "backend/formats/payload_nodes.h"

#include "backend/formats/flatbuffer.h"

namespace tare {
namespace {

namespace xn = schema::payload;
using Kind = xn::Operation;

constexpr uint32_t kAbsent = 0xffffffff;
constexpr uint32_t kTransposeWeights = 0x01;
constexpr uint32_t kAlignCorners = 0x08;
constexpr uint32_t kKeepDims = 0x40;

// An unknown flag may change what a node means.
Result<Node> WithFlags(uint32_t flags, uint32_t known, Node node) {
  if ((flags & ~known) != 0) return Unsupported(node.op, " has flags ", flags, ", which Tare does not know");
  return node;
}

template <typename Table>
std::vector<ValueId> WeightedInputs(const Table& t) {
  if (t.bias() == kAbsent) return {t.input(), t.weights()};
  return {t.input(), t.weights(), t.bias()};
}

template <typename Table>
Window WindowIn(const Table& t) {
  return {t.height(),     t.width(),   t.stride_y(),  t.stride_x(),   t.dilation_y(),
          t.dilation_x(), t.pad_top(), t.pad_right(), t.pad_bottom(), t.pad_left()};
}

Result<Node> Read(Op op, const xn::Unary& t) {
  if (op != Op::kGlobalAveragePool) return WithFlags(t.flags(), 0, {op, {t.input()}, {t.output()}});
  return WithFlags(t.flags(), kKeepDims, {op, {t.input()}, {t.output()}, Reduction{t.flags() != 0}});
}

Result<Node> Read(Op op, const xn::UnaryWithSlope& t) {
  return WithFlags(t.flags(), 0, {op, {t.input()}, {t.output()}, Slope{t.slope()}});
}

Result<Node> Read(Op op, const xn::Binary& t) {
  if (op != Op::kBatchMatmul) return WithFlags(t.flags(), 0, {op, {t.left(), t.right()}, {t.output()}});
  return WithFlags(t.flags(), kTransposeWeights, {op, {t.left(), t.right()}, {t.output()}, Product{t.flags() != 0}});
}

Result<Node> Read(Op op, const xn::Linear& t) {
  return WithFlags(t.flags(), kTransposeWeights, {op, WeightedInputs(t), {t.output()}, Product{t.flags() != 0}});
}

Result<Node> Read(Op op, const xn::Convolution& t) {
  const Convolution convolution{WindowIn(t), t.groups(), t.extra_rows(), t.extra_columns()};
  return WithFlags(t.flags(), 0, {op, WeightedInputs(t), {t.output()}, convolution});
}

Result<Node> Read(Op op, const xn::Pool& t) {
  Window window = WindowIn(t);
  if (op == Op::kAveragePool) window.dilation_y = window.dilation_x = 1;  // written as 0
  return WithFlags(t.flags(), kKeepDims, {op, {t.input()}, {t.output()}, Pooling{window}});
}

Result<Node> Read(Op op, const xn::ArgMaxPool& t) {
  const Window window{t.height(), t.width(),   t.height(),    t.width(),      1,
                      1,          t.pad_top(), t.pad_right(), t.pad_bottom(), t.pad_left()};
  return WithFlags(t.flags(), kKeepDims, {op, {t.input()}, {t.output(), t.indices()}, Pooling{window}});
}

Result<Node> Read(Op op, const xn::Resize& t) {
  return WithFlags(t.flags(), kAlignCorners,
                   {op, {t.input()}, {t.output()}, Resizing{t.height(), t.width(), t.flags() != 0}});
}

Result<Node> Read(Op op, const xn::Transpose& t) {
  TARE_ASSIGN(const Shape order, ShapeIn(t.order()));
  return WithFlags(t.flags(), 0, {op, {t.input()}, {t.output()}, Permutation{order.rank() == 0 ? Shape{0} : order}});
}

Result<Node> Read(Op op, const xn::Reshape& t) {
  TARE_ASSIGN(const Shape shape, ShapeIn(t.shape()));
  return WithFlags(t.flags(), 0, {op, {t.input()}, {t.output()}, NewShape{shape.rank() == 0 ? Shape{1} : shape}});
}

Result<Node> Read(Op op, const xn::Slice& t) {
  TARE_ASSIGN(const Shape offsets, ShapeIn(t.offsets()));
  TARE_ASSIGN(const Shape sizes, ShapeIn(t.sizes()));
  return WithFlags(t.flags(), 0, {op, {t.input()}, {t.output()}, Region{offsets, sizes}});
}

Result<Node> Read(Op op, const xn::Pad& t) {
  TARE_ASSIGN(const Shape before, ShapeIn(t.before()));
  TARE_ASSIGN(const Shape after, ShapeIn(t.after()));
  return WithFlags(t.flags(), 0, {op, {t.input()}, {t.output()}, Padding{before, after, t.fill()}});
}

Result<Node> Read(Op op, const xn::Attention& t) {
  return WithFlags(t.flags(), 0, {op, {t.query(), t.key(), t.value(), t.scale(), t.mask()}, {t.output()}});
}

template <typename Table>
Result<Node> ReadAs(Op op, const void* table) {
  return Read(op, *static_cast<const Table*>(table));
}

template <size_t count>
Result<Node> ReadConcat(Op op, const void* table) {
  const auto& t = *static_cast<const xn::Concat*>(table);
  std::vector<ValueId> inputs = {t.first(), t.second(), t.third(), t.fourth(), t.fifth()};
  inputs.resize(count);
  return WithFlags(t.flags(), 0, {op, std::move(inputs), {t.output()}, Axis{t.axis()}});
}

struct Translation {
  Kind kind;
  Op op;
  Result<Node> (*read)(Op, const void* table) = ReadAs<xn::Unary>;
};

constexpr Translation kTranslations[] = {
    {Kind::Abs, Op::kAbs},
    {Kind::Add, Op::kAdd, ReadAs<xn::Binary>},
    {Kind::ApproxGelu, Op::kApproxGelu},
    {Kind::ArgMaxPool, Op::kArgMaxPool, ReadAs<xn::ArgMaxPool>},
    {Kind::Attention, Op::kAttention, ReadAs<xn::Attention>},
    {Kind::AveragePool, Op::kAveragePool, ReadAs<xn::Pool>},
    {Kind::BatchMatmul, Op::kBatchMatmul, ReadAs<xn::Binary>},
    {Kind::Ceil, Op::kCeil},
    {Kind::Clamp, Op::kClamp},
    {Kind::Concat2, Op::kConcat, ReadConcat<2>},
    {Kind::Concat3, Op::kConcat, ReadConcat<3>},
    {Kind::Concat4, Op::kConcat, ReadConcat<4>},
    {Kind::Concat5, Op::kConcat, ReadConcat<5>},
    {Kind::Conv, Op::kConv, ReadAs<xn::Convolution>},
    {Kind::Convert, Op::kConvert},
    {Kind::Copy, Op::kCopy},
    {Kind::Cos, Op::kCos},
    {Kind::DepthwiseConv, Op::kDepthwiseConv, ReadAs<xn::Convolution>},
    {Kind::Divide, Op::kDivide, ReadAs<xn::Binary>},
    {Kind::Elu, Op::kElu, ReadAs<xn::UnaryWithSlope>},
    {Kind::Exp, Op::kExp},
    {Kind::Floor, Op::kFloor},
    {Kind::Gelu, Op::kGelu},
    {Kind::GlobalAveragePool, Op::kGlobalAveragePool},
    {Kind::HardSwish, Op::kHardSwish},
    {Kind::LeakyRelu, Op::kLeakyRelu, ReadAs<xn::UnaryWithSlope>},
    {Kind::Linear, Op::kLinear, ReadAs<xn::Linear>},
    {Kind::Log, Op::kLog},
    {Kind::MaxPool, Op::kMaxPool, ReadAs<xn::Pool>},
    {Kind::Maximum, Op::kMaximum, ReadAs<xn::Binary>},
    {Kind::Minimum, Op::kMinimum, ReadAs<xn::Binary>},
    {Kind::Multiply, Op::kMultiply, ReadAs<xn::Binary>},
    {Kind::Negate, Op::kNegate},
    {Kind::Pad, Op::kPad, ReadAs<xn::Pad>},
    {Kind::Prelu, Op::kPrelu, ReadAs<xn::Binary>},
    {Kind::Reshape, Op::kReshape, ReadAs<xn::Reshape>},
    {Kind::Resize, Op::kResizeBilinear, ReadAs<xn::Resize>},
    {Kind::Rsqrt, Op::kRsqrt},
    {Kind::Sigmoid, Op::kSigmoid},
    {Kind::Sin, Op::kSin},
    {Kind::Slice, Op::kSlice, ReadAs<xn::Slice>},
    {Kind::Softmax, Op::kSoftmax},
    {Kind::Sqrt, Op::kSqrt},
    {Kind::Square, Op::kSquare},
    {Kind::Subtract, Op::kSubtract, ReadAs<xn::Binary>},
    {Kind::Tanh, Op::kTanh},
    {Kind::Transpose, Op::kTranspose, ReadAs<xn::Transpose>},
    {Kind::TransposedConv, Op::kTransposedConv, ReadAs<xn::Convolution>},
};
static_assert(std::size(kTranslations) == static_cast<size_t>(Kind::MAX), "every kind has a row");

}  // namespace

Result<Node> ReadPayloadNode(const xn::Node& stored) {
  const auto* translation = std::ranges::find(kTranslations, stored.operation_type(), &Translation::kind);
  if (translation == std::end(kTranslations)) {
    return Unsupported("kind ", static_cast<int>(stored.operation_type()), " is newer than ExecuTorch 1.6.0");
  }
  if (stored.operation() == nullptr) return BadModel("has no operands");
  TARE_ASSIGN(Node node, translation->read(translation->op, stored.operation()));
  if (stored.limits() != nullptr && TraitsOf(node.op).takes_limits) {
    // PyTorch applies the upper limit last, so that one wins where they cross.
    node.limits = {std::min(stored.limits()->min(), stored.limits()->max()), stored.limits()->max()};
  }
  return node;
}

}  // namespace tare
