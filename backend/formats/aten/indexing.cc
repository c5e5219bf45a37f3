// Operators that read or write at computed positions. Several indices become one, into the merged axes.

#include "backend/formats/aten/call.h"

namespace tare::aten {
namespace {

// NumPy's advanced indexing.
struct Indexed {
  Expr merged;  // with one axis for all that are indexed
  size_t axis;
  Expr indices;
  Shape order;     // that brought those axes together
  Extents before;  // the shape in that order
};

bool IsMask(const std::optional<Expr>& index) {
  return index && (index->type() == DataType::kBool || index->type() == DataType::kQuint8);
}

Indexed ApplyIndices(const Call& c, Expr x, const std::vector<std::optional<Expr>>& indices) {
  std::vector<size_t> picked, others;
  std::optional<Expr> merged;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    const bool is_picked = axis < indices.size() && indices[axis];
    (is_picked ? picked : others).push_back(axis);
    if (!is_picked) continue;
    const Expr own = CheckedIndices(*indices[axis], x.extent(axis));
    merged = merged ? *merged * ScalarOf(c.editor(), x.extent(axis)) + own : own;
  }
  if (!c.Require(merged && indices.size() <= x.rank(), "its indices do not fit the tensor")) return {x, 0, x};
  // Axes that are neighbours stay in place. Otherwise the indices' shape comes first.
  const size_t axis = picked.back() - picked.front() < picked.size() ? picked.front() : 0;
  others.insert(others.begin() + axis, picked.begin(), picked.end());
  const Expr ordered = Transpose(x, Shape::Of(others));
  return {MergeAxes(ordered, axis, axis + picked.size()), axis, *merged, Shape::Of(others), ordered.shape()};
}

Results Index(Call& c) {
  const std::vector<std::optional<Expr>> indices = c.tensors(1);
  if (std::ranges::any_of(indices, IsMask))
    return c.Refuse("indexing with a mask gives a shape that depends on its values");
  const Indexed indexed = ApplyIndices(c, c.tensor(0), indices);
  return Take(indexed.merged, indexed.axis, indexed.indices);
}

// x[mask] = values, where the values are the same for every position.
Expr PutWhere(const Call& c, Expr x, const std::vector<std::optional<Expr>>& indices) {
  const size_t axis = std::ranges::find_if(indices, IsMask) - indices.begin();
  Expr mask = Cast(*indices[axis], DataType::kBool);
  const Expr values = c.operand(2, x.type());
  const size_t end = axis + mask.rank();
  const auto is_given = [](const std::optional<Expr>& index) { return index.has_value(); };
  if (std::ranges::count_if(indices, is_given) != 1 || end > x.rank() ||
      ElementCount(values.shape().Part(0, values.rank() - std::min(values.rank(), x.rank() - end))) != 1) {
    return c.Refuse("how many values a mask takes depends on its contents");
  }
  for (size_t i = end; i < x.rank(); ++i) mask = MergeAxes(mask, mask.rank(), mask.rank());
  return Reshape(Where(mask, c.flag(3) ? x + values : values, x), x.shape());
}

Results IndexPut(Call& c) {
  const bool accumulate = c.flag(3);
  const Expr x = accumulate ? c.wide(0) : c.tensor(0);
  const std::vector<std::optional<Expr>> indices = c.tensors(1);
  if (std::ranges::any_of(indices, IsMask)) return PutWhere(c, x, indices);
  const auto [merged, axis, positions, order, before] = ApplyIndices(c, x, indices);
  return Transpose(Reshape(Put(merged, axis, positions, c.tensor(2), accumulate), before), Inverse(order));
}

Results IndexPutInPlace(Call& c) {
  Results updated = IndexPut(c);
  c.values().Overwrite(c.index(0), updated.tensors[0]);
  return updated;
}

// For gather and scatter: where in x each element of the indices points.
Expr FlatPositions(const Call& c, Expr x) {
  const Expr indices = c.tensor(2);
  const size_t along = c.axis(1, x.rank());
  const Strides dense = Layout::Dense(c.editor().extents(x.id())).strides;
  Expr positions =
      CheckedIndices(indices, x.extent(along), /*from_end=*/false) * ScalarOf(c.editor(), dense[along].step);
  for (size_t axis = 0; axis < indices.rank(); ++axis) {
    if (axis == along) continue;
    c.RequireAtMost(indices.extent(axis), x.extent(axis));
    positions =
        positions + AlongAxis(Range(c.editor(), indices.extent(axis), 0, dense[axis].step), axis, indices.rank());
  }
  return positions;
}

template <bool kAccumulate>
Results Scatter(Call& c) {
  const Expr x = kAccumulate ? c.wide(0) : c.tensor(0), positions = FlatPositions(c, x);
  Expr values = c.operand(3);
  for (size_t axis = 0; axis < values.rank(); ++axis) {
    c.RequireAtMost(positions.extent(axis), values.extent(axis));
    values = Slice(values, axis, 0, positions.extent(axis));
  }
  return Reshape(Put(Flatten(x), 0, positions, values, kAccumulate), x.shape());
}

Results IndexSelect(Call& c) {
  const Expr x = c.tensor(0);
  return Take(x, c.axis(1, x.rank()), Flatten(c.tensor(2)));
}

Results SelectScatter(Call& c) {
  const Expr x = c.tensor(0);
  const size_t axis = c.axis(2, x.rank());
  return Put(x, axis, CheckedIndices(c.operand(3), x.extent(axis)), c.tensor(1));
}

Results SliceScatter(Call& c) {
  const Expr x = c.tensor(0);
  const size_t axis = c.axis(2, x.rank());
  return Put(x, axis, SliceRangeOf(c, 3, x.extent(axis)).positions, c.tensor(1));
}

Results MaskedScatter(Call& c) {
  const Expr x = c.tensor(0), mask = Flatten(Expand(c.tensor(1), x.shape()));
  const Expr counts = Apply(Op::kCumulativeSum, {Cast(mask, DataType::kInt64)}, Axis{0});
  // One spare element in front serves the positions before the first that is set.
  const Expr source = PadAxis(Flatten(c.tensor(2)), 0, 1, 0, x.Like(0));
  return Reshape(Where(mask, Take(source, 0, counts), Flatten(x)), x.shape());
}

Results Bucketize(Call& c) { return CountBoundaries(c.operand(0), c.tensor(1), c.flag(3)); }

Results RepeatInterleave(Call& c) {
  if (!c.has(1)) return c.Refuse("without an output_size, its shape depends on the values in a tensor");
  const Expr ends = Apply(Op::kCumulativeSum, {Flatten(c.operand(0, DataType::kInt64))}, Axis{0});
  return CountBoundaries(Range(c.editor(), c.size(1)), ends, /*count_equal=*/true);
}

template <bool kReflects>
Results PadFromEdges(Call& c) {
  Expr x = c.tensor(0);
  const std::vector<Size> amounts = c.sizes(1);
  for (size_t i = 0; i < amounts.size() / 2 && c.Require(i < x.rank(), "it pads too many axes"); ++i) {
    const size_t axis = x.rank() - 1 - i;
    const Expr positions = Range(c.editor(), x.extent(axis) + amounts[2 * i] + amounts[2 * i + 1], 0 - amounts[2 * i]);
    const Expr last = ScalarOf(c.editor(), x.extent(axis) - 1);
    x = Take(x, axis,
             kReflects ? last - Apply(Op::kAbs, {last - Apply(Op::kAbs, {positions})})
                       : Minimum(Maximum(positions, last.Like(0)), last));
  }
  return x;
}

constexpr Operator kIndexings[] = {
    {"aten::bucketize.Scalar_out", Bucketize},
    {"aten::bucketize.Tensor_out", Bucketize},
    {"aten::embedding.out", [](Call& c) -> Results { return Take(c.tensor(0), 0, c.tensor(1)); }},
    {"aten::gather.out",
     [](Call& c) -> Results { return Take(Flatten(c.tensor(0)), 0, FlatPositions(c, c.tensor(0))); }},
    {"aten::index.Tensor_out", Index},
    {"aten::index_put.out", IndexPut},
    {"aten::index_put_", IndexPutInPlace},
    {"aten::index_select.out", IndexSelect},
    {"aten::masked_scatter.out", MaskedScatter},
    {"aten::reflection_pad1d.out", PadFromEdges<true>},
    {"aten::reflection_pad2d.out", PadFromEdges<true>},
    {"aten::reflection_pad3d.out", PadFromEdges<true>},
    {"aten::repeat_interleave.Tensor_out", RepeatInterleave},
    {"aten::replication_pad1d.out", PadFromEdges<false>},
    {"aten::replication_pad2d.out", PadFromEdges<false>},
    {"aten::replication_pad3d.out", PadFromEdges<false>},
    {"aten::scatter.src_out", Scatter<false>},
    {"aten::scatter.value_out", Scatter<false>},
    {"aten::scatter_add.out", Scatter<true>},
    {"aten::select_scatter.out", SelectScatter},
    {"aten::slice_scatter.out", SliceScatter},
};

}  // namespace

Expr CheckedIndices(Expr indices, Size extent, bool from_end) {
  return Apply(Op::kWrapIndex, {Cast(indices, DataType::kInt64)}, IndexLimit{extent, from_end});
}

Expr CountBoundaries(Expr x, Expr boundaries, bool count_equal) {
  const DataType type = IsFloat(x.type()) || IsFloat(boundaries.type()) ? DataType::kFp64 : DataType::kInt64;
  const Expr column = AlongAxis(Cast(x, type), 0, 2), row = Cast(boundaries, type);
  const Expr passed = Not(count_equal ? Less(column, row) : LessOrEqual(column, row));
  return Reshape(Reduce(Op::kReduceSum, Cast(passed, DataType::kInt64), 1), x.shape());
}

std::span<const Operator> Indexings() { return kIndexings; }

}  // namespace tare::aten
