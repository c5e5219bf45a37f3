#include "backend/graph/shape_inference.h"

#include "backend/graph/decoder_rules.h"

namespace tare {
namespace {

class Operands {
 public:
  Operands(const Node& node, std::span<const Shape> shapes) : ids_(node.inputs), shapes_(shapes) {}

  size_t size() const { return ids_.size(); }
  const Shape& operator[](size_t position) const { return shapes_[ids_[position]]; }

 private:
  std::span<const ValueId> ids_;
  std::span<const Shape> shapes_;
};

// Broadcasts all but the last `spared` axes, which the caller fills in.
Result<Shape> Broadcast(const Shape& a, const Shape& b, size_t spared = 0) {
  Shape result = a.rank() >= b.rank() ? a : b;
  for (size_t i = spared + 1; i <= result.rank(); ++i) {
    if (a.from_end(i) != b.from_end(i) && a.from_end(i) != 1 && b.from_end(i) != 1) {
      return BadArgument("shapes ", a, " and ", b, " do not broadcast");
    }
    result[result.rank() - i] = a.from_end(i) == 1 ? b.from_end(i) : a.from_end(i);
  }
  return result;
}

Status CheckBias(const Operands& in, size_t channels) {
  if (in.size() < 3 || (in[2].element_count() == channels && in[2].from_end(1) == channels)) return {};
  return BadArgument("the bias has shape ", in[2], ", but there are ", channels, " output channels");
}

Result<Shape> LinearShape(const Operands& in, const Product& product) {
  if (in[1].rank() != 2 || in[1].element_count() == 0) return BadArgument("weights of shape ", in[1], " are no matrix");
  const size_t n = in[1][product.transposed ? 1 : 0];
  const size_t k = in[1][product.transposed ? 0 : 1];
  if (in[0].from_end(1) != k) return BadArgument("the input has shape ", in[0], ", but its last axis must be ", k);
  TARE_TRY(CheckBias(in, n));
  Shape result = in[0];
  result[result.rank() - 1] = n;
  return result;
}

Result<Shape> MatmulShape(const Shape& a, const Shape& b, bool transposed) {
  if (a.rank() < 2 || b.rank() < 2 || a.from_end(1) != b.from_end(transposed ? 1 : 2) || b.element_count() == 0) {
    return BadArgument("shapes ", a, " and ", b, " cannot be multiplied");
  }
  TARE_ASSIGN(Shape result, Broadcast(a, b, 2));
  result[result.rank() - 2] = a.from_end(2);
  result[result.rank() - 1] = b.from_end(transposed ? 2 : 1);
  return result;
}

// Query [..., heads, T, C]; key [..., heads, U, C] and value [..., heads, U, D], or both without heads.
Result<Shape> AttentionShape(const Operands& in) {
  const Shape& query = in[0];
  if (query.rank() < 3) return BadArgument("the query has shape ", query, ", but needs heads, tokens and channels");
  const size_t tokens = in[1].from_end(2);
  const bool shares_heads = in[1].rank() < query.rank();
  Shape key = Shape::Of(std::span(query.begin(), query.rank() - (shares_heads ? 3 : 2)));
  key.push_back(tokens);
  Shape value = key;
  key.push_back(query.from_end(1));
  value.push_back(in[2].from_end(1));
  if (in[1] != key || in[2] != value || in[3] != Shape{query.from_end(1)} ||
      in[4] != Shape{query.from_end(2), tokens}) {
    return BadArgument("key ", in[1], ", value ", in[2], ", scale ", in[3], " and mask ", in[4], " do not fit query ",
                       query);
  }
  Shape result = query;
  result[result.rank() - 1] = value.from_end(1);
  return result;
}

Status CheckImage(const Shape& image) {
  if (image.rank() == 4 && image[1] != 0 && image[2] != 0 && image[3] != 0) return {};
  return BadArgument("the input has shape ", image, ", but must be [batch, height, width, channels]");
}

// A window along one axis. Signed 64-bit arithmetic holds any product of two validated fields.
struct WindowAxis {
  int64_t size, stride, dilation, padding;

  int64_t reach() const { return (size - 1) * dilation + 1; }
  int64_t Slide(int64_t extent) const {
    return extent + padding < reach() ? 0 : (extent + padding - reach()) / stride + 1;
  }
  int64_t Spread(int64_t extent, int64_t extra) const { return (extent - 1) * stride + reach() + extra - padding; }
};

WindowAxis Rows(const Window& w) { return {w.height, w.stride_y, w.dilation_y, int64_t{w.pad_top} + w.pad_bottom}; }
WindowAxis Columns(const Window& w) { return {w.width, w.stride_x, w.dilation_x, int64_t{w.pad_left} + w.pad_right}; }

Result<Shape> ImageOf(const Shape& input, int64_t height, int64_t width, size_t channels) {
  if (height <= 0 || width <= 0) return BadArgument("an input of shape ", input, " is too small for the window");
  if (static_cast<uint64_t>(std::max(height, width)) > kMaxExtent) return Unsupported("the output is too large");
  return Shape{input[0], static_cast<size_t>(height), static_cast<size_t>(width), channels};
}

Result<Shape> SlideWindow(const Shape& image, const Window& window, size_t channels) {
  TARE_TRY(CheckImage(image));
  return ImageOf(image, Rows(window).Slide(image[1]), Columns(window).Slide(image[2]), channels);
}

Result<Shape> ConvolutionShape(Op op, const Operands& in, const Convolution& conv) {
  TARE_TRY(CheckImage(in[0]));
  const bool depthwise = op == Op::kDepthwiseConv;
  const uint64_t channels = uint64_t{conv.groups} * (depthwise ? 1 : in[1][3]);
  if (in[0][3] != channels) return BadArgument("the input has shape ", in[0], ", but needs ", channels, " channels");
  const size_t outputs = in[1][depthwise ? 3 : 0];
  TARE_TRY(CheckBias(in, outputs));
  if (op != Op::kTransposedConv) return SlideWindow(in[0], conv.window, outputs);
  return ImageOf(in[0], Rows(conv.window).Spread(in[0][1], conv.extra_rows),
                 Columns(conv.window).Spread(in[0][2], conv.extra_columns), outputs);
}

Result<Shape> GlobalPoolShape(const Shape& input, const Reduction& reduction) {
  if (input.rank() < 3 || input.from_end(1) == 0 || input.from_end(2) == 0 || input.from_end(3) == 0) {
    return BadArgument("the input has shape ", input, ", but must end in height, width and channels");
  }
  Shape result = Shape::Of(std::span(input.begin(), input.rank() - 3));
  for (int i = 0; reduction.keep_dims && i < 2; ++i) result.push_back(1);
  result.push_back(input.from_end(1));
  return result;
}

Result<Shape> ReshapedShape(const Shape& input, const Shape& wanted) {
  Shape result = wanted;
  const size_t inferred = std::ranges::find(wanted, 0) - wanted.begin();
  if (inferred < result.rank()) {
    result[inferred] = 1;
    result[inferred] = input.element_count() / result.element_count();
  }
  if (result.element_count() != input.element_count()) return BadArgument(input, " cannot be reshaped to ", wanted);
  return result;
}

Status CheckRank(const Shape& input, size_t rank) {
  return input.rank() == rank ? Status() : BadArgument("the input has shape ", input, ", but must have rank ", rank);
}

Result<Shape> SlicedShape(const Shape& input, const Region& region) {
  TARE_TRY(CheckRank(input, region.sizes.rank()));
  Shape result = input;
  for (size_t i = 0; i < input.rank(); ++i) {
    if (region.sizes[i] != 0) result[i] = region.sizes[i];
    if (!Fits(region.offsets[i], result[i], input[i])) {
      return BadArgument("a slice of ", region.sizes, " at ", region.offsets, " does not fit in ", input);
    }
  }
  return result;
}

Result<Shape> PaddedShape(const Shape& input, const Padding& padding) {
  TARE_TRY(CheckRank(input, padding.before.rank()));
  Shape result = input;
  for (size_t i = 0; i < input.rank(); ++i) {
    result[i] = std::min(uint64_t{input[i]} + padding.before[i] + padding.after[i], kMaxExtent + 1);
  }
  return result;
}

Result<Shape> JoinedShape(const Operands& in, size_t axis) {
  if (axis >= in[0].rank()) return BadArgument("an input of shape ", in[0], " has no axis ", axis);
  Shape result = in[0];
  for (size_t i = 1; i < in.size(); ++i) {
    Shape others = in[i];
    others[axis] = result[axis];
    if (others != result) return BadArgument(in[0], " and ", in[i], " cannot be joined along axis ", axis);
    result[axis] = std::min(uint64_t{result[axis]} + in[i][axis], kMaxExtent + 1);
  }
  return result;
}

Result<Shape> OutputShape(const Node& node, const Operands& in) {
  switch (node.op) {
    case Op::kLinear:
      return LinearShape(in, node.get<Product>());
    case Op::kConv:
    case Op::kDepthwiseConv:
    case Op::kTransposedConv:
      return ConvolutionShape(node.op, in, node.get<Convolution>());
    case Op::kBatchMatmul:
      return MatmulShape(in[0], in[1], node.get<Product>().transposed);
    case Op::kAttention:
      return AttentionShape(in);
    case Op::kAveragePool:
    case Op::kMaxPool:
    case Op::kArgMaxPool:
      return SlideWindow(in[0], node.get<Pooling>().window, in[0].from_end(1));
    case Op::kGlobalAveragePool:
      return GlobalPoolShape(in[0], node.get<Reduction>());
    case Op::kResizeBilinear:
      TARE_TRY(CheckImage(in[0]));
      return ImageOf(in[0], node.get<Resizing>().height, node.get<Resizing>().width, in[0][3]);
    case Op::kReshape:
      return ReshapedShape(in[0], node.get<NewShape>().shape);
    case Op::kTranspose:
      TARE_TRY(CheckRank(in[0], node.get<Permutation>().order.rank()));
      return Permute(in[0], node.get<Permutation>().order);
    case Op::kSlice:
      return SlicedShape(in[0], node.get<Region>());
    case Op::kPad:
      return PaddedShape(in[0], node.get<Padding>());
    case Op::kConcat:
      return JoinedShape(in, node.get<Axis>().index);
    default:
      return in.size() == 2 ? Broadcast(in[0], in[1]) : in[0];
  }
}

}  // namespace

Result<Shape> InferShape(const Node& node, std::span<const Shape> shapes) {
  const bool of_decoder = FactsOf(node.op).family == Family::kDecoder;
  TARE_ASSIGN(Shape shape,
              (of_decoder ? DecoderShape(node, shapes) : OutputShape(node, Operands(node, shapes))).In(node));
  TARE_TRY(shape.CheckLimits().In(node));
  return shape;
}

}  // namespace tare
