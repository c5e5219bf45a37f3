// What holds of a node whatever its operator, and of each kind of attributes.

#include <cmath>

#include "backend/graph/rules.h"
#include "backend/graph/validate.h"

namespace tare {
namespace {

// Far above any real window, and small enough that products of two fields fit 32 bits.
constexpr uint32_t kMaxWindowField = 65535;

Status Check(const Window& w) {
  const auto [least, most] = std::minmax({w.height, w.width, w.stride_y, w.stride_x, w.dilation_y, w.dilation_x});
  if (least == 0) return BadModel("a window's size, stride and dilation must be at least 1");
  if (std::max({most, w.pad_top, w.pad_right, w.pad_bottom, w.pad_left}) > kMaxWindowField) {
    return Unsupported("a window's size, stride, dilation or padding is past the limit of ", kMaxWindowField);
  }
  return {};
}

// Two lists with a number for each axis.
Status CheckPerAxis(const Shape& first, const Shape& second) {
  if (first.rank() != second.rank() || first.rank() == 0) return BadModel(first, " and ", second, " differ in length");
  for (const Shape* list : {&first, &second}) {
    if (*list != Shape::Of(*list) || std::ranges::max(*list) > kMaxExtent) {
      return Unsupported(*list, " is past the limit of ", kMaxRank, " axes of 2^31 - 1");
    }
  }
  return {};
}

// Attributes that are valid whatever they hold.
template <typename Kind>
Status Check(const Kind&) {
  return {};
}

Status Check(const Slope& slope) {
  return std::isfinite(slope.value) ? Status() : BadModel("the slope is ", slope.value);
}

Status Check(const Convolution& conv) {
  if (conv.groups == 0) return BadModel("there are 0 groups");
  if (std::max(conv.extra_rows, conv.extra_columns) > kMaxWindowField)
    return BadModel("the output padding is too large");
  return Check(conv.window);
}

Status Check(const Pooling& pooling) { return Check(pooling.window); }
Status Check(const Region& region) { return CheckPerAxis(region.offsets, region.sizes); }
Status Check(const Padding& padding) { return CheckPerAxis(padding.before, padding.after); }

Status Check(const Permutation& permutation) {
  if (permutation.order.rank() != 0 && permutation.order.IsPermutation()) return {};
  return BadModel(permutation.order, " is no permutation of up to ", kMaxRank, " axes");
}

Status Check(const NewShape& target) {
  if (target.shape.rank() == 0) return BadModel("the new shape has no axes");
  if (std::ranges::count(target.shape, 0) > 1) return BadModel("more than one axis of ", target.shape, " is inferred");
  return target.shape.CheckLimits();
}

Status Check(const Norm& norm) {
  return std::isfinite(norm.epsilon) && norm.epsilon >= 0 ? Status() : BadModel("epsilon is ", norm.epsilon);
}

Status CheckKnownBeforeRun(Size size) {
  return size.depends_on_data() ? Unsupported("its output's shape depends on the values in a tensor") : Status();
}

Status Check(const NewExtents& target) {
  if (target.extents.overflowed()) return Unsupported("its rank is past the limit of ", kMaxRank);
  for (const Size extent : target.extents) TARE_TRY(CheckKnownBeforeRun(extent));
  return target.extents.empty() ? BadModel("the new shape has no axes") : Status();
}

Status Check(const RangeParams& range) {
  for (const Size size : {range.start, range.step, range.count}) TARE_TRY(CheckKnownBeforeRun(size));
  return {};
}

Status Check(const Strided& view) {
  TARE_TRY(Check(NewExtents{view.extents}));
  if (view.layout.strides.overflowed()) return Unsupported("it nests more than ", kMaxStrides, " loops");
  for (const auto& [extent, step] : view.layout.strides) TARE_TRY(Check(RangeParams{view.layout.offset, step, extent}));
  return {};
}

}  // namespace

Status CheckNode(const Graph& graph, const Node& node) {
  const OpTraits& traits = TraitsOf(node.op);
  if (node.inputs.size() < traits.form.min_inputs || node.inputs.size() > traits.form.max_inputs ||
      node.outputs.size() != (node.op == Op::kArgMaxPool ? 2 : 1)) {
    return BadModel("cannot have ", node.inputs.size(), " input(s) and ", node.outputs.size(), " output(s)");
  }
  for (const std::vector<ValueId>* operands : {&node.inputs, &node.outputs}) {
    for (const ValueId id : *operands) {
      if (id >= graph.values.size()) return BadModel("there is no value ", id);
    }
  }
  if (node.attributes.index() != traits.attributes.index()) return BadModel("has another operator's attributes");
  TARE_TRY(std::visit([](const auto& attributes) { return Check(attributes); }, node.attributes));
  if (!(node.limits.min <= node.limits.max) || (!traits.takes_limits && node.limits != Limits())) {
    return BadModel("cannot limit its output to [", node.limits.min, ", ", node.limits.max, "]");
  }
  return traits.types(graph, node);
}

Result<Shape> InferShape(const Node& node, std::span<const Shape> shapes, std::span<const int64_t> sizes) {
  TARE_ASSIGN(Shape shape, TraitsOf(node.op).form.shape(NodeShapes(node, shapes, sizes)).In(node));
  TARE_TRY(shape.CheckLimits().In(node));
  return shape;
}

}  // namespace tare
