// Reductions, and the norms, softmaxes and products that are made of them.

#include <cmath>

#include "backend/formats/aten/call.h"

namespace tare::aten {
namespace {

constexpr size_t kAbsent = SIZE_MAX;

uint32_t AllAxes(Expr x) { return (1U << x.rank()) - 1; }

// No axes means all of them.
uint32_t AxesAt(const Call& c, size_t position, Expr x) {
  uint32_t axes = 0;
  for (const Size axis : position == kAbsent ? std::vector<Size>() : c.sizes(position))
    axes |= 1U << c.Axis(axis, x.rank());
  return axes == 0 ? AllAxes(x) : axes;
}

Expr DropAxes(Expr reduced, uint32_t axes, bool keep) {
  Extents shape;
  for (size_t axis = 0; axis < reduced.rank(); ++axis) {
    if (keep || (axes >> axis & 1) == 0) shape.push_back(reduced.extent(axis));
  }
  return Reshape(reduced, shape);
}

// The axes are at kAxes, and whether to keep them is next.
template <Op kOp, size_t kAxes = 1>
Results Reducing(Call& c) {
  const Expr x = c.result_type() == DataType::kBool ? c.operand(0, DataType::kBool) : c.wide(0);
  const uint32_t axes = AxesAt(c, kAxes, x);
  return DropAxes(ReduceAxes(kOp, x, axes), axes, kAxes != kAbsent && c.flag(kAxes + 1));
}

template <size_t kAxes = 1>
Results Any(Call& c) {
  const Expr x = c.operand(0, DataType::kBool);
  if (kAxes != kAbsent && c.has(kAxes) && c.sizes(kAxes).empty()) return x;
  const uint32_t axes = AxesAt(c, kAxes, x);
  // A sum can be taken over nothing, and a maximum cannot.
  return DropAxes(ReduceAxes(x.count() == 0 ? Op::kReduceSum : Op::kReduceMax, x, axes), axes,
                  kAxes != kAbsent && c.flag(kAxes + 1));
}

template <Op kOp>
Results Position(Call& c) {
  const Expr x = c.tensor(0);
  const uint32_t axes = AxesAt(c, 1, x);
  return DropAxes(ReduceAxes(kOp, x, axes), axes, c.flag(2));
}

template <Op kValue, Op kPosition>
Results ValueAndPosition(Call& c) {
  return {Reducing<kValue>(c).tensors[0], Position<kPosition>(c).tensors[0]};
}

Results TopK(Call& c) {
  const Expr given = c.wide(0);
  const size_t axis = c.axis(2, given.rank()), last = std::max<size_t>(given.rank(), 1) - 1;
  const Expr x = SwapAxes(given, axis, last);
  c.RequireAtMost(c.size(1), x.extent(last));
  const Expr order = Slice(Apply(Op::kArgSort, {x}, Ordering{c.flag(3)}, DataType::kInt64), last, 0, c.size(1));
  const Extents rows = x.shape().Spliced(last, last + 1, {1});
  const Expr starts = Reshape(Range(c.editor(), ElementCount(rows), 0, x.extent(last)), rows);
  return {SwapAxes(Take(Flatten(x), 0, order + starts), axis, last), SwapAxes(order, axis, last)};
}

// Those axes stay, as 1.
struct Moments {
  Moments(Expr x, uint32_t axes)
      : mean(ReduceAxes(Op::kReduceMean, x, axes)),
        centred(x - mean),
        variance(ReduceAxes(Op::kReduceMean, centred * centred, axes)) {}

  Expr InverseDeviation(double epsilon) const { return 1 / Apply(Op::kSqrt, {variance + epsilon}); }

  Expr mean, centred, variance;
};

Results VarianceAndMean(Call& c) {
  const Expr x = c.wide(0);
  const uint32_t axes = AxesAt(c, 1, x);
  const Moments moments(x, axes);
  const double correction = c.has(2) ? c.real(2) : 1;
  const Expr count = ScalarOf(c.editor(), x.count() / moments.mean.count(), x.type());
  const Expr variance =
      correction == 0 ? moments.variance : moments.variance * (count / Maximum(count - correction, x.Like(0)));
  return {DropAxes(variance, axes, c.flag(3)), DropAxes(moments.mean, axes, c.flag(3))};
}

Results Variance(Call& c) { return VarianceAndMean(c).tensors[0]; }

Results Softmax(Call& c) {
  const Expr x = c.wide(0);
  const size_t axis = c.axis(1, x.rank()), last = std::max<size_t>(x.rank(), 1) - 1;
  if (x.count() == 0) return x;
  return SwapAxes(Apply(Op::kSoftmax, {SwapAxes(x, axis, last)}), axis, last);
}

Results LogSoftmax(Call& c) {
  const size_t axis = c.axis(1, c.tensor(0).rank());
  const Expr shifted = c.wide(0) - Reduce(Op::kReduceMax, c.wide(0), axis);
  return shifted - Apply(Op::kLog, {Reduce(Op::kReduceSum, Apply(Op::kExp, {shifted}), axis)});
}

Expr NormalizeRows(Expr rows, std::optional<Expr> weights, std::optional<Expr> bias, double epsilon) {
  const Extents width = {FromEnd(rows.shape(), 1)};
  return Apply(Op::kLayerNorm,
               {rows, weights ? Flatten(*weights) : Expand(rows.Like(1), width),
                bias ? Flatten(*bias) : Expand(rows.Like(0), width)},
               Norm{static_cast<float>(epsilon)});
}

std::optional<Expr> Optional(const Call& c, size_t position) {
  return c.has(position) ? std::optional(c.wide(position)) : std::nullopt;
}

Results LayerNorm(Call& c) {
  const Expr x = c.wide(0);
  const size_t first = x.rank() - std::min(c.sizes(1).size(), x.rank());
  const Expr normed = NormalizeRows(MergeAxes(x, first, x.rank()), Optional(c, 2), Optional(c, 3), c.real(4));
  const Moments moments(x, AllAxes(x) >> first << first);
  return {Reshape(normed, x.shape()), moments.mean, moments.InverseDeviation(c.real(4))};
}

// With the weights at 1 and the bias at 2, both by channel.
Expr ScaleChannels(const Call& c, Expr x) {
  if (c.has(1)) x = x * AlongAxis(c.wide(1), 1, x.rank());
  return c.has(2) ? x + AlongAxis(c.wide(2), 1, x.rank()) : x;
}

Results GroupNorm(Call& c) {
  const Expr x = c.wide(0);
  const Extents groups = {x.extent(0), c.size(6)};
  const Expr rows = Reshape(x, groups.Spliced(2, 2, {x.count() / ElementCount(groups)}));
  const Moments moments(rows, 1U << 2);
  return {ScaleChannels(c, Reshape(NormalizeRows(rows, {}, {}, c.real(7)), x.shape())), Reshape(moments.mean, groups),
          Reshape(moments.InverseDeviation(c.real(7)), groups)};
}

Results BatchNorm(const Call& c, double epsilon) {
  const Expr x = c.wide(0);
  const Expr deviation = Apply(Op::kSqrt, {AlongAxis(c.wide(4), 1, x.rank()) + epsilon});
  return ScaleChannels(c, (x - AlongAxis(c.wide(3), 1, x.rank())) / deviation);
}

// What instance norms become.
Results BatchNormWithoutStatistics(Call& c) {
  const Moments moments(c.wide(0), AllAxes(c.wide(0)) & ~2U);
  const Expr inverse = moments.InverseDeviation(c.real(5));
  return {ScaleChannels(c, moments.centred * inverse), Flatten(moments.mean), Flatten(inverse)};
}

Results Multiply(Call& c) { return MatrixProduct(c.wide(0), c.wide(1)); }

Results MultiplyAndAdd(Call& c) {
  const Expr product = MatrixProduct(c.wide(1), c.wide(2)) * c.wide(4);
  return c.real(3) == 0 ? product : product + c.wide(0) * c.wide(3);
}

Results Linear(Call& c) {
  const Expr x = c.wide(0), weights = c.wide(1);
  const size_t last = std::max<size_t>(x.rank(), 1) - 1;
  const Expr product = MatrixProduct(MergeAxes(x, 0, last), SwapAxes(weights, 0, 1));
  const Expr y = Reshape(product, x.shape().Spliced(last, last + 1, {weights.extent(0)}));
  return c.has(2) ? y + c.wide(2) : y;
}

Expr DistancesBetween(const Call& c, Expr a, Expr b, double p) {
  if (!c.Require(a.rank() >= 2 && b.rank() >= 2, "its inputs are no matrices")) return a;
  const Expr gaps =
      Apply(Op::kAbs, {MergeAxes(a, a.rank() - 1, a.rank() - 1) - MergeAxes(b, b.rank() - 2, b.rank() - 2)});
  const size_t last = gaps.rank() - 1;
  if (std::isinf(p)) return DropAxes(Reduce(Op::kReduceMax, gaps, last), 1U << last, false);
  const Expr terms = p == 0 ? Cast(Cast(gaps, DataType::kBool), a.type()) : Apply(Op::kPower, {gaps, a.Like(p)});
  return DropAxes(Apply(Op::kPower, {Reduce(Op::kReduceSum, terms, last), a.Like(p == 0 ? 1 : 1 / p)}), 1U << last,
                  false);
}

// The distances of all pairs of different rows, in the order of the upper triangle.
Results PairwiseDistances(Call& c) {
  const Expr x = c.wide(0);
  const Size rows = x.extent(0);
  const Expr row = Range(c.editor(), rows), pair = Range(c.editor(), rows * (rows - 1) / 2);
  // Before the pairs of row i, the square has 1 + 2 + ... + (i + 1) entries that are no such pair.
  const Expr skipped = Apply(Op::kCumulativeSum, {row + 1}, Axis{0});
  const Expr ends = (row + 1) * ScalarOf(c.editor(), rows) - skipped;
  const Expr places = pair + Take(skipped, 0, CountBoundaries(pair, ends, /*count_equal=*/true));
  return Take(Flatten(DistancesBetween(c, x, x, c.real(1))), 0, places);
}

// Position i looks at the elements up to i, latest first, so that the last of equal ones wins.
Results CumulativeMinimum(Call& c) {
  const size_t axis = c.axis(1, c.tensor(0).rank());
  const Expr x = c.tensor(0).rank() == 0 ? Flatten(c.tensor(0)) : c.tensor(0),
             places = Range(c.editor(), x.extent(axis));
  const Expr earlier = Maximum(AlongAxis(places, 0, 2) - places, places.Like(0));
  const Expr windows = Take(Widen(x), axis, earlier);
  const auto shaped = [&](Op op) { return Reshape(Reduce(op, windows, axis + 1), x.shape()); };
  return {shaped(Op::kReduceMin), AlongAxis(places, axis, x.rank()) - shaped(Op::kArgMin)};
}

constexpr Operator kReductions[] = {
    {"aten::_cdist_forward.out",
     [](Call& c) -> Results { return DistancesBetween(c, c.wide(0), c.wide(1), c.real(2)); }},
    {"aten::_log_softmax.out", LogSoftmax},
    {"aten::_native_batch_norm_legit.no_stats_out", BatchNormWithoutStatistics},
    {"aten::_native_batch_norm_legit.out",
     [](Call& c) {
       return c.flag(5) ? c.Refuse("it updates its statistics, as in training") : BatchNorm(c, c.real(7));
     }},
    {"aten::_native_batch_norm_legit_no_training.out", [](Call& c) { return BatchNorm(c, c.real(6)); }},
    {"aten::_pdist_forward.out", PairwiseDistances},
    {"aten::_softmax.out", Softmax},
    {"aten::addmm.out", MultiplyAndAdd},
    {"aten::amax.out", Reducing<Op::kReduceMax>},
    {"aten::amin.out", Reducing<Op::kReduceMin>},
    {"aten::any.all_out", Any<kAbsent>},
    {"aten::any.dims_out", Any<>},
    {"aten::any.out", Any<>},
    {"aten::argmax.out", Position<Op::kArgMax>},
    {"aten::argmin.out", Position<Op::kArgMin>},
    {"aten::bmm.out", Multiply},
    {"aten::cummin.out", CumulativeMinimum},
    {"aten::cumsum.out",
     [](Call& c) -> Results {
       return Apply(Op::kCumulativeSum, {c.wide(0)}, Axis{static_cast<uint32_t>(c.axis(1, c.tensor(0).rank()))});
     }},
    {"aten::linear.out", Linear},
    {"aten::max.dim_max", ValueAndPosition<Op::kReduceMax, Op::kArgMax>},
    {"aten::max.unary_out", Reducing<Op::kReduceMax, kAbsent>},
    {"aten::mean.dtype_out", Reducing<Op::kReduceMean, kAbsent>},
    {"aten::mean.out", Reducing<Op::kReduceMean>},
    {"aten::min.dim_min", ValueAndPosition<Op::kReduceMin, Op::kArgMin>},
    {"aten::min.unary_out", Reducing<Op::kReduceMin, kAbsent>},
    {"aten::mm.out", Multiply},
    {"aten::native_group_norm.out", GroupNorm},
    {"aten::native_layer_norm.out", LayerNorm},
    {"aten::prod.int_out", Reducing<Op::kReduceProduct>},
    {"aten::prod.out", Reducing<Op::kReduceProduct, kAbsent>},
    {"aten::sum.IntList_out", Reducing<Op::kReduceSum>},
    {"aten::topk.values", TopK},
    {"aten::var.correction_out", Variance},
    {"aten::var.out", Variance},
    {"aten::var_mean.correction_out", VarianceAndMean},
};

}  // namespace

// Neighbouring axes go in one pass.
Expr ReduceAxes(Op op, Expr x, uint32_t axes) {
  if (x.rank() == 0) return Reduce(op, x, 0);
  for (size_t end = x.rank(); end > 0; --end) {
    size_t first = end;
    Extents shape = x.shape();
    for (; first > 0 && (axes >> (first - 1) & 1) != 0; --first) shape[first - 1] = 1;
    if (first == end) continue;
    x = Reshape(Reduce(op, MergeAxes(x, first, end), first), shape);
    end = first + 1;
  }
  return x;
}

Expr MatrixProduct(Expr a, Expr b) {
  if (a.rank() < 2 || b.rank() < 2) return a.editor().Fail(BadModel("its inputs are no matrices")), a;
  if (a.type() == DataType::kFp32 && b.count() != 0) return Apply(Op::kBatchMatmul, {a, b});
  const Expr terms = MergeAxes(a, a.rank(), a.rank()) * MergeAxes(b, b.rank() - 2, b.rank() - 2);
  const size_t depth = std::max<size_t>(terms.rank(), 2) - 2;
  return DropAxes(Reduce(Op::kReduceSum, terms, depth), 1U << depth, false);
}

std::span<const Operator> Reductions() { return kReductions; }

}  // namespace tare::aten
