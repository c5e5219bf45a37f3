// Operators that rearrange, join or fill.

#include "backend/formats/aten/call.h"

namespace tare::aten {
namespace {

Results Same(Call& c) { return c.tensor(0); }

// A bound of a slice: from the end if it is negative, and never outside the axis.
Size Bounded(Size bound, Size extent) {
  if (bound.least() >= 0) return Smaller(bound, extent);
  const Size is_negative = 0 - Larger(Smaller(bound, 0), -1);
  return Smaller(Larger(bound + is_negative * extent, 0), extent);
}

Results View(Call& c) {
  const Expr x = c.tensor(0);
  Extents shape = c.extents(1);
  if (const size_t inferred = std::ranges::find(shape, Size(-1)) - shape.begin(); inferred < shape.size()) {
    shape[inferred] = 1;
    shape[inferred] = x.count() / ElementCount(shape);
  }
  return Reshape(x, shape);
}

// The result shares its input's memory, so an operator that writes to it writes to that too.
Results SharingView(Call& c) {
  c.values().NoteView(c.index(2), c.index(0));
  return View(c);
}

Results Permute(Call& c) {
  const Expr x = c.tensor(0);
  Shape order;
  for (const Size axis : c.sizes(1)) order.push_back(c.Axis(axis, x.rank()));
  return Transpose(x, order);
}

Results Broadcast(Call& c) {
  const Expr x = c.tensor(0);
  Extents shape = c.extents(1);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == -1) shape[axis] = FromEnd(x.shape(), shape.size() - axis);
  }
  return Expand(x, shape);
}

Results Squeeze(Call& c) {
  const Expr x = c.tensor(0);
  uint32_t named = 0;
  for (const Size axis : c.sizes(1)) named |= 1U << c.Axis(axis, x.rank());
  Extents shape;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    if ((named >> axis & 1) == 0 || x.extent(axis) != 1) shape.push_back(x.extent(axis));
  }
  return Reshape(x, shape);
}

Expr Unsqueeze(const Call& c, Expr x, size_t position) {
  const size_t axis = c.axis(position, x.rank() + 1);
  return MergeAxes(x, axis, axis);
}

Expr WithoutAxis(Expr x, size_t axis) { return Reshape(x, x.shape().Spliced(axis, axis + 1, {})); }

Results SliceOf(Call& c) {
  const Expr x = c.tensor(0);
  const size_t axis = c.axis(1, x.rank());
  const auto [start, count, step, positions] = SliceRangeOf(c, 2, x.extent(axis));
  return start ? Slice(x, axis, *start, count, step) : Take(x, axis, positions);
}

// `count` positions from the argument at 2, which is an error if they are not all there.
Expr Narrow(const Call& c, Size count) {
  const Expr x = c.tensor(0);
  const size_t axis = c.axis(1, x.rank());
  const Size given = c.size(2), extent = x.extent(axis);
  if (given.depends_on_data()) return Take(x, axis, Range(c.editor(), count) + CheckedIndices(c.operand(2), extent));
  const Size start = Bounded(given, extent);
  c.RequireAtMost(0 - extent, given);
  c.RequireAtMost(start + count, extent);
  return Slice(x, axis, start, count);
}

// Parts of these sizes, the last of which takes what is left.
std::vector<Expr> Split(const Call& c, size_t axis_position, const auto& size_of) {
  const Expr x = c.tensor(0);
  const size_t axis = c.axis(axis_position, x.rank()), count = c.result_count();
  std::vector<Expr> parts;
  Size start = 0;
  for (size_t i = 0; i < count && c.editor().status().ok(); ++i) {
    parts.push_back(Slice(x, axis, start, i + 1 < count ? size_of(i) : x.extent(axis) - start));
    start = start + parts.back().extent(axis);
  }
  return parts;
}

Results SplitWithSizes(Call& c) {
  const std::vector<Size> sizes = c.sizes(1);
  if (!c.Require(sizes.size() == c.result_count(), "it has not one result for each size")) return c.tensor(0);
  return Split(c, 2, [&](size_t i) { return sizes[i]; });
}

Results Unbind(Call& c) {
  std::vector<Expr> parts = Split(c, 1, [](size_t) { return Size(1); });
  for (Expr& part : parts) part = WithoutAxis(part, c.axis(1, part.rank()));
  return parts;
}

template <bool kNewAxis>
Results Join(Call& c) {
  std::vector<Expr> parts;
  std::optional<Expr> empty;
  for (const std::optional<Expr>& listed : c.tensors(0)) {
    if (!listed) continue;
    const Expr part = Cast(kNewAxis ? Unsqueeze(c, *listed, 1) : *listed, c.result_type());
    // An empty vector may stand for nothing of any rank.
    if (part.shape() == Extents{0}) {
      empty = part;
    } else {
      parts.push_back(part);
    }
  }
  if (parts.empty())
    return c.Require(empty.has_value(), "there is nothing to join") ? *empty : c.Number(0, DataType::kFp32);
  const size_t axis = c.axis(1, parts[0].rank());
  const Expr first = parts[0];
  std::erase_if(parts, [axis](Expr part) { return part.extent(axis) == 0; });
  return parts.empty() ? first : Concatenate(parts, axis);
}

Results Repeat(Call& c) {
  Expr x = c.tensor(0);
  const Extents repeats = c.extents(1);
  while (x.rank() < repeats.size() && c.editor().status().ok()) x = MergeAxes(x, 0, 0);
  for (size_t axis = 0; axis < repeats.size(); ++axis) {
    const Extents shape = x.shape();
    const Size inner = ElementCount(shape.Part(axis, shape.size()));
    const Layout layout{0, {{ElementCount(shape.Part(0, axis)), inner}, {repeats[axis], 0}, {inner, 1}}};
    x = Rearrange(x, layout, shape.Spliced(axis, axis + 1, {shape[axis] * repeats[axis]}));
  }
  return x;
}

Results Flip(Call& c) {
  Expr x = c.tensor(0);
  for (const Size named : c.sizes(1)) {
    const size_t axis = c.Axis(named, x.rank());
    if (x.rank() != 0) x = Slice(x, axis, x.extent(axis) - 1, x.extent(axis), -1);
  }
  return x;
}

Results Roll(Call& c) {
  const std::vector<Size> shifts = c.sizes(1), axes = c.sizes(2);
  Expr x = axes.empty() ? Flatten(c.tensor(0)) : c.tensor(0);
  for (size_t i = 0; i < shifts.size(); ++i) {
    const size_t axis = i < axes.size() ? c.Axis(axes[i], x.rank()) : 0;
    const Size extent = x.extent(axis), shift = shifts[i] - shifts[i] / extent * extent;
    if (shift == 0 || extent == 0) continue;
    x = Concatenate({Slice(x, axis, extent - shift, shift), Slice(x, axis, 0, extent - shift)}, axis);
  }
  return Reshape(x, c.tensor(0).shape());
}

Results AsStrided(Call& c) {
  const Extents shape = c.extents(1), steps = c.extents(2);
  Layout layout{.offset = c.has(3) ? c.size(3) : 0};
  for (size_t axis = 0; axis < shape.size(); ++axis) layout.strides.push_back({shape[axis], steps[axis]});
  return Rearrange(c.values().InMemoryOrder(c.index(0)), layout, shape);
}

// With an axis for each stride.
Expr Arranged(Expr x, const Layout& layout) {
  Extents shape;
  for (const Stride& stride : layout.strides) shape.push_back(stride.extent);
  return Rearrange(x, layout, shape);
}

Results Diagonal(Call& c) {
  const Expr x = c.tensor(0);
  const Strides dense = Layout::Dense(x.shape()).strides;
  const size_t first = c.axis(2, x.rank()), second = c.axis(3, x.rank());
  const Size top = Larger(0 - c.size(1), 0), left = Larger(c.size(1), 0);
  Layout layout{.offset = top * dense[first].step + left * dense[second].step};
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    if (axis != first && axis != second) layout.strides.push_back(dense[axis]);
  }
  const Size count = Larger(Smaller(x.extent(first) - top, x.extent(second) - left), 0);
  layout.strides.push_back({count, dense[first].step + dense[second].step});
  return Arranged(x, layout);
}

Results Unfold(Call& c) {
  const Expr x = c.tensor(0);
  Layout layout = Layout::Dense(x.shape());
  const size_t axis = c.axis(1, x.rank());
  const Stride along = layout.strides[axis];
  layout.strides[axis] = {(along.extent - c.size(2)) / c.size(3) + 1, along.step * c.size(3)};
  layout.strides.push_back({c.size(2), along.step});
  return Arranged(x, layout);
}

template <bool kEnlarges>
Results PixelShuffle(Call& c) {
  const Expr x = c.tensor(0);
  if (!c.Require(x.rank() >= 3, "it needs channels, height and width")) return x;
  const Size factor = c.size(1), area = factor * factor;
  const Size channels = FromEnd(x.shape(), 3), height = FromEnd(x.shape(), 2), width = FromEnd(x.shape(), 1);
  const Size planes = ElementCount(x.shape().Part(0, x.rank() - 2));
  const Expr moved =
      kEnlarges ? Transpose(Reshape(x, {planes / area, factor, factor, height, width}), {0, 3, 1, 4, 2})
                : Transpose(Reshape(x, {planes, height / factor, factor, width / factor, factor}), {0, 2, 4, 1, 3});
  const Extents image = kEnlarges ? Extents{channels / area, height * factor, width * factor}
                                  : Extents{channels * area, height / factor, width / factor};
  return Reshape(moved, x.shape().Spliced(x.rank() - 3, x.rank(), image));
}

Results ConstantPad(Call& c) {
  Expr x = c.tensor(0);
  const std::vector<Size> amounts = c.sizes(1);
  for (size_t i = 0; i < amounts.size() / 2 && c.Require(i < x.rank(), "it pads too many axes"); ++i) {
    x = PadAxis(x, x.rank() - 1 - i, amounts[2 * i], amounts[2 * i + 1], c.operand(2, x.type()));
  }
  return x;
}

// The argument at 1, in the type and shape of that at 0.
Results FilledLike(Call& c) { return Expand(c.operand(1, c.result_type()), c.tensor(0).shape()); }

Results CopyInPlace(Call& c) {
  Results copied = FilledLike(c);
  c.values().Overwrite(c.index(0), copied.tensors[0]);
  return copied;
}

template <int kNumber>
Results Filled(Call& c) {
  return Expand(c.Number(kNumber, c.result_type()), c.extents(0));
}

constexpr Operator kViews[] = {
    {"aten::_to_copy.out", Same},
    {"aten::alias_copy.out", Same},
    {"aten::as_strided_copy.out", AsStrided},
    {"aten::cat.out", Join<false>},
    {"aten::clone.out", Same},
    {"aten::constant_pad_nd.out", ConstantPad},
    {"aten::copy.out", FilledLike},
    {"aten::copy_", CopyInPlace},
    {"aten::detach_copy.out", Same},
    {"aten::diagonal_copy.out", Diagonal},
    {"aten::empty.out", Filled<0>},
    {"aten::expand_copy.out", Broadcast},
    {"aten::fill.Scalar_out", FilledLike},
    {"aten::fill.Tensor_out", FilledLike},
    {"aten::flip.out", Flip},
    {"aten::full.out", [](Call& c) -> Results { return Expand(c.operand(1, c.result_type()), c.extents(0)); }},
    {"aten::full_like.out", FilledLike},
    {"aten::lift_fresh_copy.out", Same},
    {"aten::narrow_copy.out", [](Call& c) -> Results { return Narrow(c, c.size(3)); }},
    {"aten::ones.out", Filled<1>},
    {"aten::permute_copy.out", Permute},
    {"aten::pixel_shuffle.out", PixelShuffle<true>},
    {"aten::pixel_unshuffle.out", PixelShuffle<false>},
    {"aten::repeat.out", Repeat},
    {"aten::roll.out", Roll},
    {"aten::scalar_tensor.out", [](Call& c) -> Results { return c.operand(0); }},
    {"aten::select_copy.int_out",
     [](Call& c) -> Results { return WithoutAxis(Narrow(c, 1), c.axis(1, c.tensor(0).rank())); }},
    {"aten::slice_copy.Tensor_out", SliceOf},
    {"aten::split_copy.Tensor_out", [](Call& c) -> Results { return Split(c, 2, [&](size_t) { return c.size(1); }); }},
    {"aten::split_with_sizes_copy.out", SplitWithSizes},
    {"aten::squeeze_copy.dim_out", Squeeze},
    {"aten::squeeze_copy.dims_out", Squeeze},
    {"aten::stack.out", Join<true>},
    {"aten::t_copy.out", [](Call& c) -> Results { return SwapAxes(c.tensor(0), 0, c.tensor(0).rank() / 2); }},
    {"aten::transpose_copy.int_out",
     [](Call& c) -> Results {
       return SwapAxes(c.tensor(0), c.axis(1, c.tensor(0).rank()), c.axis(2, c.tensor(0).rank()));
     }},
    {"aten::unbind_copy.int_out", Unbind},
    {"aten::unfold_copy.out", Unfold},
    {"aten::unsqueeze_copy.out", [](Call& c) -> Results { return Unsqueeze(c, c.tensor(0), 1); }},
    {"aten::view_copy.out", View},
    {"aten::zeros.out", Filled<0>},
    {"dim_order_ops::_clone_dim_order.out", Same},
    {"dim_order_ops::_empty_dim_order.out", Filled<0>},
    {"dim_order_ops::_to_dim_order_copy.out", Same},
    {"executorch_prim::et_view.default", SharingView},
    {"llama::fallback.out", Same},
};

}  // namespace

SliceRange SliceRangeOf(const Call& call, size_t first, Size extent) {
  const Size step = call.size(first + 2);
  Size start = call.has(first) ? call.size(first) : 0, end = call.has(first + 1) ? call.size(first + 1) : extent;
  // The exporter has shown that such a slice lies inside the axis, and reading it checks that.
  if (start.depends_on_data()) {
    const Size count = (end - start + step - 1) / step;
    return {std::nullopt, count, step, Range(call.editor(), count, 0, step) + call.operand(first, DataType::kInt64)};
  }
  start = Bounded(start, extent);
  end = Bounded(end, extent);
  const Size count = (Larger(end - start, 0) + step - 1) / step;
  return {start, count, step, Range(call.editor(), count, start, step)};
}

Expr PadAxis(Expr x, size_t axis, Size before, Size after, Expr fill) {
  const auto border = [&](Size width) { return Expand(fill, x.shape().Spliced(axis, axis + 1, {Larger(width, 0)})); };
  std::vector<Expr> parts = {
      Slice(x, axis, Larger(0 - before, 0), x.extent(axis) + Smaller(before, 0) + Smaller(after, 0))};
  if (before.most() > 0) parts.insert(parts.begin(), border(before));
  if (after.most() > 0) parts.push_back(border(after));
  return Concatenate(parts, axis);
}

std::span<const Operator> Views() { return kViews; }

}  // namespace tare::aten
