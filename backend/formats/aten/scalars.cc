// Arithmetic on sizes and other numbers that are no tensors.
//
// Each is computed twice: as a fraction of sizes, for shapes to use, and as a tensor, for kernels. One of the two most
// often goes unused.

#include <cmath>

#include "backend/formats/aten/call.h"

namespace tare::aten {
namespace {

Scalar Integer(const Call& c, Size size) { return {ScalarOf(c.editor(), size), size}; }

// `tensor` computes what `fraction` says, if that is known.
Scalar Computed(const Call& c, Expr tensor, std::optional<Size> numerator, Size denominator = 1) {
  const bool is_integer = tensor.type() == DataType::kInt64;
  if (is_integer && !numerator) numerator = c.editor().graph().sizes->NewElement();
  return is_integer && !numerator->depends_on_data() ? Integer(c, *numerator) : Scalar{tensor, numerator, denominator};
}

// Two numbers of one type, and as fractions over one denominator if both are fractions.
struct Pair {
  explicit Pair(const Call& c, size_t first = 0) : Pair(c.scalar(first), c.scalar(first + 1)) {}
  Pair(const Scalar& x, const Scalar& y)
      : a(Cast(x.tensor, IsFloat(x.tensor.type()) || IsFloat(y.tensor.type()) ? DataType::kFp64 : DataType::kInt64)),
        b(Cast(y.tensor, a.type())),
        is_exact(x.numerator && y.numerator),
        top_a(x.numerator.value_or(0) * y.denominator),
        top_b(y.numerator.value_or(0) * x.denominator),
        bottom(x.denominator * y.denominator) {}

  std::optional<Size> IfExact(Size size) const { return is_exact ? std::optional(size) : std::nullopt; }

  Expr a, b;
  bool is_exact;
  Size top_a, top_b, bottom;
};

Size Sum(Size a, Size b) { return a + b; }
Size Difference(Size a, Size b) { return a - b; }

template <Op kOp, Size (*kCombine)(Size, Size)>
Results Termwise(Call& c) {
  const Pair p(c);
  return Computed(c, Apply(kOp, {p.a, p.b}), p.IfExact(kCombine(p.top_a, p.top_b)), p.bottom);
}

Results Times(Call& c) {
  const Scalar x = c.scalar(0), y = c.scalar(1);
  const Pair p(x, y);
  return Computed(c, p.a * p.b, p.IfExact(x.numerator.value_or(0) * y.numerator.value_or(0)), p.bottom);
}

Results Quotient(Call& c) {
  const Pair p(c);
  const Expr quotient = Cast(p.a, DataType::kFp64) / Cast(p.b, DataType::kFp64);
  return Computed(c, quotient, p.top_b.least() > 0 ? p.IfExact(p.top_a) : std::nullopt, p.top_b);
}

Expr FloorQuotient(const Pair& p) {
  return Cast(Apply(Op::kFloor, {Cast(p.a, DataType::kFp64) / Cast(p.b, DataType::kFp64)}), p.a.type());
}

Results FloorDivision(Call& c) {
  const Pair p(c);
  return Computed(c, FloorQuotient(p), p.IfExact(p.top_a / p.top_b));
}

Results Modulo(Call& c) {
  const Pair p(c);
  return Computed(c, p.a - FloorQuotient(p) * p.b, p.IfExact(p.top_a - p.top_a / p.top_b * p.top_b), p.bottom);
}

Size RoundUpwards(Size top, Size bottom) { return (top + bottom - 1) / bottom; }
Size RoundTowardsZero(Size top, Size bottom) { return Larger(top, 0) / bottom - Larger(0 - top, 0) / bottom; }

// The two roundings of a half differ only on a tie, where their sum is odd and the even one is wanted.
Size RoundToEven(Size top, Size bottom) {
  const Size up = (top * 2 + bottom) / (bottom * 2), down = (top * 2 + bottom - 1) / (bottom * 2);
  return up - (up - down) * (up - up / 2 * 2);
}

template <Op kOp, Size (*kRound)(Size, Size)>
Results Rounded(Call& c) {
  const auto [tensor, numerator, denominator] = c.scalar(0);
  const Expr rounded = Cast(IsFloat(tensor.type()) ? Apply(kOp, {tensor}) : tensor, DataType::kInt64);
  return Computed(c, rounded, numerator && denominator != 1 ? kRound(*numerator, denominator) : numerator);
}

template <Expr (*kCompare)(Expr, Expr), bool kSwapped = false>
Results Comparison(Call& c) {
  const Pair p(c);
  return Scalar{kSwapped ? kCompare(p.b, p.a) : kCompare(p.a, p.b)};
}

Results Negation(Call& c) {
  const Pair p(Integer(c, 0), c.scalar(0));
  return Computed(c, p.a - p.b, p.IfExact(0 - p.top_b), p.bottom);
}

Results ToFloat(Call& c) {
  Scalar number = c.scalar(0);
  number.tensor = Cast(number.tensor, DataType::kFp64);
  return number;
}

Results Choice(Call& c) {
  const Pair p(c, 1);
  return Computed(c, Where(c.operand(0, DataType::kBool), p.a, p.b), std::nullopt);
}

Results Item(Call& c) {
  const Expr x = Reshape(c.tensor(0), {});
  if (x.type() == DataType::kBool) return Scalar{x};
  return Computed(c, Cast(x, IsFloat(x.type()) ? DataType::kFp64 : DataType::kInt64), std::nullopt);
}

Results Arange(const Call& c, const Scalar& start, const Scalar& end, const Scalar& step) {
  const Pair span(end, start);
  Size count;
  if (span.is_exact && step.numerator) {
    count = Larger(0 - (span.top_b - span.top_a) * step.denominator / (span.bottom * *step.numerator), 0);
  } else {
    const auto fixed = [&](const Scalar& number) { return c.editor().value(number.tensor.id()).literal.value_or(NAN); };
    const double steps = std::ceil((fixed(end) - fixed(start)) / fixed(step));
    if (!(steps <= kMaxExtent)) return c.Refuse("its length cannot be known from the inputs' shapes");
    count = static_cast<int64_t>(std::max(steps, 0.0));
  }
  const auto is_plain = [](const Scalar& n) {
    return n.numerator && n.denominator == 1 && !n.numerator->depends_on_data();
  };
  if (is_plain(start) && is_plain(step)) return Range(c.editor(), count, *start.numerator, *step.numerator);
  const Pair terms(start, step);
  return Cast(Range(c.editor(), count), terms.a.type()) * terms.b + terms.a;
}

constexpr Operator kScalars[] = {
    {"aten::_local_scalar_dense", Item},
    {"aten::arange.out", [](Call& c) { return Arange(c, Integer(c, 0), c.scalar(0), Integer(c, 1)); }},
    {"aten::arange.start_out", [](Call& c) { return Arange(c, c.scalar(0), c.scalar(1), c.scalar(2)); }},
    {"aten::sym_numel", [](Call& c) -> Results { return Integer(c, c.tensor(0).count()); }},
    {"aten::sym_size.int",
     [](Call& c) -> Results { return Integer(c, c.tensor(0).extent(c.axis(1, c.tensor(0).rank()))); }},
    {"executorch_prim::add.Scalar", Termwise<Op::kAdd, Sum>},
    {"executorch_prim::ceil.Scalar", Rounded<Op::kCeil, RoundUpwards>},
    {"executorch_prim::eq.Scalar", Comparison<Equal>},
    {"executorch_prim::floordiv.Scalar", FloorDivision},
    {"executorch_prim::floordiv.int", FloorDivision},
    {"executorch_prim::ge.Scalar", Comparison<LessOrEqual, true>},
    {"executorch_prim::gt.Scalar", Comparison<Less, true>},
    {"executorch_prim::le.Scalar", Comparison<LessOrEqual>},
    {"executorch_prim::lt.Scalar", Comparison<Less>},
    {"executorch_prim::mod.Scalar", Modulo},
    {"executorch_prim::mod.int", Modulo},
    {"executorch_prim::mul.Scalar", Times},
    {"executorch_prim::neg.Scalar", Negation},
    {"executorch_prim::round.Scalar", Rounded<Op::kRound, RoundToEven>},
    {"executorch_prim::sub.Scalar", Termwise<Op::kSubtract, Difference>},
    {"executorch_prim::sym_float.Scalar", ToFloat},
    {"executorch_prim::sym_int.Scalar", Rounded<Op::kTrunc, RoundTowardsZero>},
    {"executorch_prim::sym_ite.Scalar", Choice},
    {"executorch_prim::sym_max.Scalar", Termwise<Op::kMaximum, Larger>},
    {"executorch_prim::sym_min.Scalar", Termwise<Op::kMinimum, Smaller>},
    {"executorch_prim::sym_not.Scalar", [](Call& c) -> Results { return Scalar{Not(c.operand(0))}; }},
    {"executorch_prim::truediv.Scalar", Quotient},
    {"executorch_prim::trunc.Scalar", Rounded<Op::kTrunc, RoundTowardsZero>},
};

}  // namespace

std::span<const Operator> Scalars() { return kScalars; }

}  // namespace tare::aten
