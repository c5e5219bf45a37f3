#include "backend/graph/rules.h"

namespace tare {
namespace {

// Broadcasts all but the last `spared` axes, which the caller fills in.
Result<Shape> BroadcastPair(const Shape& a, const Shape& b, size_t spared = 0) {
  Shape result = a.rank() >= b.rank() ? a : b;
  for (size_t i = spared + 1; i <= result.rank(); ++i) {
    if (a.from_end(i) != b.from_end(i) && a.from_end(i) != 1 && b.from_end(i) != 1) {
      return BadArgument("shapes ", a, " and ", b, " do not broadcast");
    }
    result[result.rank() - i] = a.from_end(i) == 1 ? b.from_end(i) : a.from_end(i);
  }
  return result;
}

Status CheckBias(const NodeShapes& in, size_t channels) {
  if (in.size() < 3 || (in[2].element_count() == channels && in[2].from_end(1) == channels)) return {};
  return BadArgument("the bias has shape ", in[2], ", but there are ", channels, " output channels");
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

Status CheckRank(const Shape& input, size_t rank) {
  return input.rank() == rank ? Status() : BadArgument("the input has shape ", input, ", but must have rank ", rank);
}

Status CheckAxis(const Shape& input, size_t axis) {
  return axis < input.rank() ? Status() : BadArgument("an input of shape ", input, " has no axis ", axis);
}

Result<Shape> WithExtent(Shape shape, size_t axis, size_t extent) {
  TARE_TRY(CheckAxis(shape, axis));
  shape[axis] = extent;
  return shape;
}

Result<Shape> Evaluate(const Extents& extents, std::span<const int64_t> sizes) {
  Shape shape;
  for (const Size extent : extents) {
    if (extent.In(sizes) < 0) return BadArgument("at these input shapes it has an extent of ", extent.In(sizes));
    shape.push_back(std::min<uint64_t>(extent.In(sizes), kMaxExtent + 1));
  }
  TARE_TRY(shape.CheckLimits());
  return shape;
}

}  // namespace

Result<Shape> RequireFit(bool fits, const NodeShapes& in, const Shape& output) {
  if (fits) return output;
  std::vector<Shape> inputs;
  inputs.reserve(in.size());
  for (size_t i = 0; i < in.size(); ++i) inputs.push_back(in[i]);
  return BadArgument("inputs of shapes ", Join(inputs), " do not fit each other");
}

Result<Shape> shapes::Same(const NodeShapes& in) { return in[0]; }

Result<Shape> shapes::Broadcast(const NodeShapes& in) {
  Shape result = in[0];
  for (size_t i = 1; i < in.size(); ++i) {
    TARE_ASSIGN(result, BroadcastPair(result, in[i]));
  }
  return result;
}

Result<Shape> shapes::Linear(const NodeShapes& in) {
  const auto& product = in.node.get<Product>();
  if (in[1].rank() != 2 || in[1].element_count() == 0) return BadArgument("weights of shape ", in[1], " are no matrix");
  const size_t n = in[1][product.transposed ? 1 : 0];
  const size_t k = in[1][product.transposed ? 0 : 1];
  if (in[0].from_end(1) != k) return BadArgument("the input has shape ", in[0], ", but its last axis must be ", k);
  TARE_TRY(CheckBias(in, n));
  Shape result = in[0];
  result[result.rank() - 1] = n;
  return result;
}

Result<Shape> shapes::Matmul(const NodeShapes& in) {
  const Shape &a = in[0], &b = in[1];
  const bool transposed = in.node.get<Product>().transposed;
  if (a.rank() < 2 || b.rank() < 2 || a.from_end(1) != b.from_end(transposed ? 1 : 2) || b.element_count() == 0) {
    return BadArgument("shapes ", a, " and ", b, " cannot be multiplied");
  }
  TARE_ASSIGN(Shape result, BroadcastPair(a, b, 2));
  result[result.rank() - 2] = a.from_end(2);
  result[result.rank() - 1] = b.from_end(transposed ? 2 : 1);
  return result;
}

// Query [..., heads, T, C]; key [..., heads, U, C] and value [..., heads, U, D], or both without heads.
Result<Shape> shapes::Attention(const NodeShapes& in) {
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

Result<Shape> shapes::Convolution(const NodeShapes& in) {
  const Op op = in.node.op;
  const auto& conv = in.node.get<tare::Convolution>();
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

Result<Shape> shapes::GlobalPool(const NodeShapes& in) {
  const Shape& input = in[0];
  const auto& reduction = in.node.get<Reduction>();
  if (input.rank() < 3 || input.from_end(1) == 0 || input.from_end(2) == 0 || input.from_end(3) == 0) {
    return BadArgument("the input has shape ", input, ", but must end in height, width and channels");
  }
  Shape result = Shape::Of(std::span(input.begin(), input.rank() - 3));
  for (int i = 0; reduction.keep_dims && i < 2; ++i) result.push_back(1);
  result.push_back(input.from_end(1));
  return result;
}

Result<Shape> shapes::Reshape(const NodeShapes& in) {
  const Shape &input = in[0], &wanted = in.node.get<NewShape>().shape;
  Shape result = wanted;
  const size_t inferred = std::ranges::find(wanted, 0) - wanted.begin();
  if (inferred < result.rank()) {
    result[inferred] = 1;
    result[inferred] = input.element_count() / result.element_count();
  }
  if (result.element_count() != input.element_count()) return BadArgument(input, " cannot be reshaped to ", wanted);
  return result;
}

Result<Shape> shapes::Slice(const NodeShapes& in) {
  const Shape& input = in[0];
  const auto& region = in.node.get<Region>();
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

Result<Shape> shapes::Pad(const NodeShapes& in) {
  const Shape& input = in[0];
  const auto& padding = in.node.get<Padding>();
  TARE_TRY(CheckRank(input, padding.before.rank()));
  Shape result = input;
  for (size_t i = 0; i < input.rank(); ++i) {
    result[i] = std::min(uint64_t{input[i]} + padding.before[i] + padding.after[i], kMaxExtent + 1);
  }
  return result;
}

Result<Shape> shapes::Concat(const NodeShapes& in) {
  const size_t axis = in.node.get<Axis>().index;
  TARE_TRY(CheckAxis(in[0], axis));
  Shape result = in[0];
  for (size_t i = 1; i < in.size(); ++i) {
    Shape others = in[i];
    others[axis] = result[axis];
    if (others != result) return BadArgument(in[0], " and ", in[i], " cannot be joined along axis ", axis);
    result[axis] = std::min(uint64_t{result[axis]} + in[i][axis], kMaxExtent + 1);
  }
  return result;
}

Result<Shape> shapes::Pool(const NodeShapes& in) {
  return SlideWindow(in[0], in.node.get<Pooling>().window, in[0].from_end(1));
}

Result<Shape> shapes::Resize(const NodeShapes& in) {
  TARE_TRY(CheckImage(in[0]));
  return ImageOf(in[0], in.node.get<Resizing>().height, in.node.get<Resizing>().width, in[0][3]);
}

Result<Shape> shapes::Transpose(const NodeShapes& in) {
  TARE_TRY(CheckRank(in[0], in.node.get<Permutation>().order.rank()));
  return Permute(in[0], in.node.get<Permutation>().order);
}

Result<Shape> shapes::Reduce(const NodeShapes& in) { return WithExtent(in[0], in.node.get<Axis>().index, 1); }

Result<Shape> shapes::AlongAxis(const NodeShapes& in) {
  TARE_TRY(CheckAxis(in[0], in.node.get<Axis>().index));
  return in[0];
}

Result<Shape> shapes::Range(const NodeShapes& in) { return Evaluate({in.node.get<RangeParams>().count}, in.sizes); }

Result<Shape> shapes::View(const NodeShapes& in) {
  TARE_ASSIGN(const Shape shape, Evaluate(in.node.get<NewExtents>().extents, in.sizes));
  if (shape.element_count() != in[0].element_count()) return BadArgument(in[0], " cannot be reshaped to ", shape);
  return shape;
}

// Sizes saturate, so no product here wraps.
Result<Shape> shapes::Strided(const NodeShapes& in) {
  const auto& [layout, extents] = in.node.get<tare::Strided>();
  TARE_ASSIGN(const Shape shape, Evaluate(extents, in.sizes));
  if (shape.element_count() == 0) return shape;
  Size visited = 1, lowest = layout.offset.In(in.sizes), highest = lowest;
  for (const Stride& stride : layout.strides) {
    const Size extent = std::max<int64_t>(stride.extent.In(in.sizes), 0);
    const Size distance = (extent - 1) * stride.step.In(in.sizes);
    Size& end = distance.number() < 0 ? lowest : highest;
    end = end + distance;
    visited = visited * extent;
  }
  const bool is_inside = lowest.number() >= 0 && highest.number() < static_cast<int64_t>(in[0].element_count());
  if (is_inside && visited == shape.element_count()) return shape;
  return BadArgument("a view of shape ", shape, " does not fit in ", in[0]);
}

Result<Shape> shapes::Take(const NodeShapes& in) {
  TARE_TRY(CheckRank(in[1], 1));
  return WithExtent(in[0], in.node.get<Indexing>().axis, in[1][0]);
}

Result<Shape> shapes::Put(const NodeShapes& in) {
  TARE_ASSIGN(const Shape replaced, Take(in));
  return RequireFit(in[2] == replaced, in, in[0]);
}

}  // namespace tare
