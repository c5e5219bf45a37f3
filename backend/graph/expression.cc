#include "backend/graph/expression.h"

#include <numeric>

#include "backend/graph/tracing.h"

namespace tare {
namespace {

Extents AsStored(const Extents& shape) { return shape.empty() ? Extents{1} : shape; }

uint32_t CheckedAxis(Expr x, size_t axis) {
  if (axis < std::max<size_t>(x.rank(), 1)) return axis;
  x.editor().Fail(BadModel("a tensor of rank ", x.rank(), " has no axis ", axis));
  return 0;
}

void RequireEqual(Expr x, Size a, Size b) { x.editor().graph().sizes->RequireEqual(a, b, x.editor().number()); }

}  // namespace

Expr Apply(Op op, std::initializer_list<Expr> inputs, const Attributes& attributes, std::optional<DataType> type) {
  GraphEditor& editor = inputs.begin()->editor();
  std::vector<ValueId> ids;
  ids.reserve(inputs.size());
  for (const Expr& input : inputs) ids.push_back(input.id());
  const Value like{.type = type.value_or(DataType::kFp32)};
  return {editor, editor.Emit(op, std::move(ids), attributes, type ? &like : nullptr),
          std::ranges::all_of(inputs, [](const Expr& input) { return input.rank() == 0; })};
}

Expr Cast(Expr x, DataType type) {
  using enum DataType;
  if (x.type() == type) return x;
  const std::optional<double> number = x.editor().value(x.id()).literal;
  if (number && (x.type() != kInt64 || std::abs(*number) < 0x1p53)) {
    return Reshape({x.editor(), x.editor().Literal(*number, type), true}, x.shape());
  }
  const bool has_fast_kernel = std::minmax({x.type(), type}) == std::pair(kFp32, kFp16);
  return Apply(has_fast_kernel ? Op::kConvert : Op::kCast, {x}, {}, type);
}

Expr Range(GraphEditor& editor, Size count, Size start, Size step) {
  const Value like{.type = DataType::kInt64};
  return {editor, editor.Emit(Op::kRange, {}, RangeParams{start, step, count}, &like)};
}

Expr ScalarOf(GraphEditor& editor, Size size, DataType type) {
  if (size.is_number()) return {editor, editor.Literal(size.number(), type), true};
  return Cast({editor, Range(editor, 1, size).id(), true}, type);
}

Expr Rearrange(Expr x, const Layout& layout, const Extents& shape) {
  return {x.editor(), EmitLayout(x.editor(), x.id(), layout, AsStored(shape)), shape.empty()};
}

Expr Reshape(Expr x, const Extents& shape) {
  GraphEditor& editor = x.editor();
  const bool is_same = editor.extents(x.id()) == AsStored(shape);
  return {editor, is_same ? x.id() : editor.Emit(Op::kView, {x.id()}, NewExtents{AsStored(shape)}), shape.empty()};
}

Expr MergeAxes(Expr x, size_t first, size_t end) {
  return Reshape(x, x.shape().Spliced(first, end, {ElementCount(x.shape().Part(first, end))}));
}

Expr AlongAxis(Expr vector, size_t axis, size_t rank) {
  Extents shape;
  for (size_t i = 0; i < rank; ++i) shape.push_back(i == axis ? vector.count() : 1);
  return Reshape(vector, shape);
}

bool CanExpand(Expr x, const Extents& shape) {
  for (size_t position = 1; position <= x.rank(); ++position) {
    if (!x.editor().graph().sizes->BroadcastsAlike(FromEnd(x.shape(), position), FromEnd(shape, position)))
      return false;
  }
  return true;
}

Expr Expand(Expr x, const Extents& shape) {
  const Strides own = Layout::Dense(x.shape()).strides;
  Layout layout;
  for (size_t position = shape.size(); position > 0; --position) {
    const Size extent = FromEnd(shape, position), had = FromEnd(x.shape(), position);
    if (had != 1) RequireEqual(x, had, extent);
    layout.strides.push_back({extent, had == 1 ? 0 : own[own.size() - position].step});
  }
  for (size_t position = shape.size() + 1; position <= x.rank(); ++position)
    RequireEqual(x, FromEnd(x.shape(), position), 1);
  return Rearrange(x, layout, shape);
}

Expr Transpose(Expr x, const Shape& order) {
  if (order.rank() != x.rank() || !order.IsPermutation()) {
    x.editor().Fail(BadModel(order, " is no permutation of ", x.rank(), " axes"));
    return x;
  }
  const Strides own = Layout::Dense(x.shape()).strides;
  Layout layout;
  Extents shape;
  for (const size_t axis : order) {
    layout.strides.push_back(own[axis]);
    shape.push_back(own[axis].extent);
  }
  return Rearrange(x, layout, shape);
}

Expr SwapAxes(Expr x, size_t a, size_t b) {
  if (a == b) return x;
  Shape order;
  for (size_t axis = 0; axis < x.rank(); ++axis) order.push_back(axis == a ? b : axis == b ? a : axis);
  return Transpose(x, order);
}

Expr Slice(Expr x, size_t axis, Size start, Size count, Size step) {
  Layout layout = Layout::Dense(AsStored(x.shape()));
  Stride& stride = layout.strides[CheckedAxis(x, axis)];
  layout.offset = start * stride.step;
  stride = {count, step * stride.step};
  return Rearrange(x, layout, x.shape().Spliced(axis, axis + 1, {count}));
}

Expr Concatenate(std::vector<Expr> parts, size_t axis) {
  const size_t most = TraitsOf(Op::kConcat).form.max_inputs;
  GraphEditor& editor = parts[0].editor();
  const Axis checked{CheckedAxis(parts[0], axis)};
  while (parts.size() > 1) {
    std::vector<Expr> joined;
    for (size_t first = 0; first < parts.size(); first += most) {
      std::vector<ValueId> group;
      for (size_t i = first; i < std::min(parts.size(), first + most); ++i) group.push_back(parts[i].id());
      joined.emplace_back(editor, group.size() == 1 ? group[0] : editor.Emit(Op::kConcat, group, checked));
    }
    parts = std::move(joined);
  }
  return parts[0];
}

Expr Take(Expr x, size_t axis, Expr indices) {
  const Expr taken = Apply(Op::kTake, {x, Flatten(Cast(indices, DataType::kInt64))}, Indexing{CheckedAxis(x, axis)});
  return Reshape(taken, x.shape().Spliced(axis, axis + 1, indices.shape()));
}

Expr Put(Expr x, size_t axis, Expr indices, Expr values, bool accumulate) {
  values = Expand(Cast(values, x.type()), x.shape().Spliced(axis, axis + 1, indices.shape()));
  values = Reshape(values, x.shape().Spliced(axis, axis + 1, {indices.count()}));
  const Indexing indexing{CheckedAxis(x, axis), accumulate};
  return Reshape(Apply(Op::kPut, {x, Flatten(Cast(indices, DataType::kInt64)), values}, indexing), x.shape());
}

Expr Reduce(Op op, Expr x, size_t axis) {
  const bool gives_indices = op == Op::kArgMax || op == Op::kArgMin;
  return Apply(op, {x}, Axis{CheckedAxis(x, axis)}, gives_indices ? DataType::kInt64 : x.type());
}

}  // namespace tare
