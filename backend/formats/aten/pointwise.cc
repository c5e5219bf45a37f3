#include <cmath>
#include <numbers>

#include "backend/formats/aten/call.h"

namespace tare::aten {
namespace {

template <Op kOp>
Results Unary(Call& c) {
  return Apply(kOp, {c.wide(0)});
}

template <Op kOp>
Results Rounding(Call& c) {
  return IsFloat(c.result_type()) ? Unary<kOp>(c) : c.tensor(0);
}

template <Op kOp>
Results Binary(Call& c) {
  return Apply(kOp, {c.wide(0), c.wide(1)});
}

template <Op kOp>
Results Bitwise(Call& c) {
  const DataType type = c.result_type() == DataType::kBool ? DataType::kBool : DataType::kInt64;
  return Apply(kOp, {c.operand(0, type), c.operand(1, type)});
}

template <Op kOp>
Results Logical(Call& c) {
  return Apply(kOp, {c.operand(0, DataType::kBool), c.operand(1, DataType::kBool)});
}

// A float beats an integer, and a tensor with axes beats one without, which beats a number.
DataType CommonType(const Call& c) {
  const auto weight = [&](size_t position) {
    const Expr x = c.operand(position);
    return std::tuple(IsFloat(x.type()), x.rank() != 0, c.is_tensor(position), ElementSize(x.type()));
  };
  const size_t winner = weight(0) < weight(1) ? 1 : 0;
  const DataType type = c.operand(winner).type();
  return !IsFloat(type) ? DataType::kInt64 : c.is_tensor(winner) ? type : DataType::kFp32;
}

template <Expr (*kCompare)(Expr, Expr), size_t kFirst = 0>
Results Compare(Call& c) {
  return kCompare(c.operand(kFirst, CommonType(c)), c.operand(1 - kFirst, CommonType(c)));
}

Expr NotEqual(Expr a, Expr b) { return Not(Equal(a, b)); }
Expr IsNegative(Expr x) { return Less(x, x.Like(0)); }

// With the sign of b.
Expr Remainder(Expr a, Expr b) {
  const Expr rest = Apply(Op::kFmod, {a, b});
  const Expr signs_differ = Apply(Op::kBitXor, {IsNegative(rest), IsNegative(b)});
  return Where(Apply(Op::kBitAnd, {signs_differ, Cast(rest, DataType::kBool)}), rest + b, rest);
}

Expr FloorDivide(Expr a, Expr b) {
  const Expr quotient = (a - Remainder(a, b)) / b;
  return IsFloat(a.type()) ? Where(Not(b), a / b, Apply(Op::kRound, {quotient})) : quotient;
}

Results DivideWithMode(Call& c) {
  if (c.text(2) == "floor") return FloorDivide(c.wide(0), c.wide(1));
  const Expr quotient = c.wide(0) / c.wide(1);
  return c.text(2) == "trunc" && IsFloat(quotient.type()) ? Apply(Op::kTrunc, {quotient}) : quotient;
}

// Small powers are products, which have fast kernels, and which the patterns of norms and GELU know.
Results Power(Call& c) {
  const Expr x = c.wide(0), exponent = c.wide(1);
  const double number = IsFloat(x.type()) && !c.is_tensor(1) ? c.editor().value(exponent.id()).literal.value_or(0) : 0;
  if (number == 1) return x;
  if (number == 2) return x * x;
  if (number == 3) return x * x * x;
  if (number == 0.5) return Apply(Op::kSqrt, {x});
  if (number == -0.5) return 1 / Apply(Op::kSqrt, {x});
  return number == -1 ? 1 / x : Apply(Op::kPower, {x, exponent});
}

// By comparisons, so that NaN stays NaN.
Results Limit(Call& c) {
  Expr x = c.wide(0);
  if (c.has(1)) x = Where(Less(x, c.wide(1)), c.wide(1), x);
  return c.has(2) ? Where(Less(c.wide(2), x), c.wide(2), x) : x;
}

// XNNPACK's maximum and minimum drop a NaN on one side.
template <size_t kLesser>
Results Extreme(Call& c) {
  const Expr a = c.wide(0), b = c.wide(1);
  if (!IsFloat(a.type())) return kLesser == 0 ? Maximum(a, b) : Minimum(a, b);
  return Where(Apply(Op::kBitOr, {Less(c.wide(kLesser), c.wide(1 - kLesser)), NotEqual(b, b)}), b, a);
}

Results Elu(Call& c) {
  const Expr x = c.wide(0);
  return Where(IsNegative(x), Apply(Op::kExpm1, {x * c.wide(3)}) * c.wide(1), x) * c.wide(2);
}

Results Glu(Call& c) {
  const Expr x = c.wide(0);
  const size_t axis = c.axis(1, x.rank());
  const Size half = x.extent(axis) / 2;
  return Slice(x, axis, 0, half) * Apply(Op::kSigmoid, {Slice(x, axis, half, half)});
}

Results Logit(Call& c) {
  const Expr x = c.has(1) ? Clamp(c.wide(0), c.real(1), 1 - c.real(1)) : c.wide(0);
  return Apply(Op::kLog, {x / (1 - x)});
}

Results Sign(Call& c) {
  const Expr x = c.wide(0);
  return Cast(Less(x.Like(0), x), x.type()) - Cast(IsNegative(x), x.type());
}

Results IsInfinite(Call& c) {
  const Expr x = c.operand(0, DataType::kFp64);
  return Equal(Apply(Op::kAbs, {x}), x.Like(INFINITY));
}

Results Select(Call& c) {
  return Where(c.operand(0, DataType::kBool), c.operand(1, c.result_type()), c.operand(2, c.result_type()));
}

Results LowerTriangle(Call& c) {
  const Expr x = c.tensor(0);
  const Expr rows = AlongAxis(Range(c.editor(), FromEnd(x.shape(), 2), c.size(1)), 0, 2);
  return Where(LessOrEqual(Range(c.editor(), FromEnd(x.shape(), 1)), rows), x, x.Like(0));
}

Results Dropout(Call& c) {
  if (c.has(2) && c.flag(2) && c.real(1) != 0) return c.Refuse("dropout is on, as in training");
  return {c.tensor(0), Expand(c.Number(1, DataType::kBool), c.tensor(0).shape())};
}

Results Add(Call& c) { return c.wide(0) + (c.real(2) == 1 ? c.wide(1) : c.wide(1) * c.wide(2)); }
template <size_t kFirst>
Results Subtract(Call& c) {
  return c.wide(kFirst) - (c.real(2) == 1 ? c.wide(1 - kFirst) : c.wide(1 - kFirst) * c.wide(2));
}

constexpr Operator kPointwise[] = {
    {"aten::abs.out", Unary<Op::kAbs>},
    {"aten::acos.out", Unary<Op::kAcos>},
    {"aten::acosh.out", Unary<Op::kAcosh>},
    {"aten::add.Scalar_out", Add},
    {"aten::add.out", Add},
    {"aten::asin.out", Unary<Op::kAsin>},
    {"aten::asinh.out", Unary<Op::kAsinh>},
    {"aten::atan.out", Unary<Op::kAtan>},
    {"aten::atan2.out", Binary<Op::kAtan2>},
    {"aten::atanh.out", Unary<Op::kAtanh>},
    {"aten::bitwise_and.Scalar_out", Bitwise<Op::kBitAnd>},
    {"aten::bitwise_and.Tensor_out", Bitwise<Op::kBitAnd>},
    {"aten::bitwise_left_shift.Tensor_Scalar_out", Bitwise<Op::kShiftLeft>},
    {"aten::bitwise_left_shift.Tensor_out", Bitwise<Op::kShiftLeft>},
    {"aten::bitwise_not.out",
     [](Call& c) -> Results { return c.result_type() == DataType::kBool ? Not(c.tensor(0)) : -1 - c.wide(0); }},
    {"aten::bitwise_or.Scalar_out", Bitwise<Op::kBitOr>},
    {"aten::bitwise_or.Tensor_out", Bitwise<Op::kBitOr>},
    {"aten::bitwise_right_shift.Tensor_Scalar_out", Bitwise<Op::kShiftRight>},
    {"aten::bitwise_right_shift.Tensor_out", Bitwise<Op::kShiftRight>},
    {"aten::bitwise_xor.Scalar_out", Bitwise<Op::kBitXor>},
    {"aten::bitwise_xor.Tensor_out", Bitwise<Op::kBitXor>},
    {"aten::ceil.out", Rounding<Op::kCeil>},
    {"aten::clamp.Tensor_out", Limit},
    {"aten::clamp.out", Limit},
    {"aten::cos.out", Unary<Op::kCos>},
    {"aten::cosh.out", Unary<Op::kCosh>},
    {"aten::div.Scalar_mode_out", DivideWithMode},
    {"aten::div.Scalar_out", Binary<Op::kDivide>},
    {"aten::div.out", Binary<Op::kDivide>},
    {"aten::div.out_mode", DivideWithMode},
    {"aten::elu.out", Elu},
    {"aten::eq.Scalar_out", Compare<Equal>},
    {"aten::eq.Tensor_out", Compare<Equal>},
    {"aten::erf.out", Unary<Op::kErf>},
    {"aten::exp.out", Unary<Op::kExp>},
    {"aten::expm1.out", Unary<Op::kExpm1>},
    {"aten::floor.out", Rounding<Op::kFloor>},
    {"aten::floor_divide.out", [](Call& c) -> Results { return FloorDivide(c.wide(0), c.wide(1)); }},
    {"aten::fmod.Scalar_out", Binary<Op::kFmod>},
    {"aten::fmod.Tensor_out", Binary<Op::kFmod>},
    {"aten::ge.Scalar_out", Compare<LessOrEqual, 1>},
    {"aten::ge.Tensor_out", Compare<LessOrEqual, 1>},
    {"aten::gelu.out", [](Call& c) { return c.text(1) == "tanh" ? Unary<Op::kApproxGelu>(c) : Unary<Op::kGelu>(c); }},
    {"aten::glu.out", Glu},
    {"aten::gt.Scalar_out", Compare<Less, 1>},
    {"aten::gt.Tensor_out", Compare<Less, 1>},
    {"aten::hardtanh.out", Limit},
    {"aten::isinf.out", IsInfinite},
    {"aten::isnan.out", [](Call& c) -> Results { return NotEqual(c.tensor(0), c.tensor(0)); }},
    {"aten::le.Scalar_out", Compare<LessOrEqual>},
    {"aten::le.Tensor_out", Compare<LessOrEqual>},
    {"aten::leaky_relu.out",
     [](Call& c) -> Results { return Where(IsNegative(c.wide(0)), c.wide(0) * c.wide(1), c.wide(0)); }},
    {"aten::log.out", Unary<Op::kLog>},
    {"aten::log10.out",
     [](Call& c) -> Results { return Apply(Op::kLog, {c.operand(0, DataType::kFp64)}) / std::numbers::ln10; }},
    {"aten::log1p.out", Unary<Op::kLog1p>},
    {"aten::log2.out",
     [](Call& c) -> Results { return Apply(Op::kLog, {c.operand(0, DataType::kFp64)}) / std::numbers::ln2; }},
    {"aten::logical_and.out", Logical<Op::kBitAnd>},
    {"aten::logical_not.out", [](Call& c) -> Results { return Not(c.tensor(0)); }},
    {"aten::logical_or.out", Logical<Op::kBitOr>},
    {"aten::logical_xor.out", Logical<Op::kBitXor>},
    {"aten::logit.out", Logit},
    {"aten::lt.Scalar_out", Compare<Less>},
    {"aten::lt.Tensor_out", Compare<Less>},
    {"aten::masked_fill.Scalar_out",
     [](Call& c) -> Results { return Where(c.tensor(1), c.operand(2, c.result_type()), c.tensor(0)); }},
    {"aten::maximum.out", Extreme<0>},
    {"aten::minimum.out", Extreme<1>},
    {"aten::mul.Scalar_out", Binary<Op::kMultiply>},
    {"aten::mul.out", Binary<Op::kMultiply>},
    {"aten::native_dropout.out", Dropout},
    {"aten::ne.Scalar_out", Compare<NotEqual>},
    {"aten::ne.Tensor_out", Compare<NotEqual>},
    {"aten::neg.out", Unary<Op::kNegate>},
    {"aten::pow.Scalar_out", Power},
    {"aten::pow.Tensor_Scalar_out", Power},
    {"aten::pow.Tensor_Tensor_out", Power},
    {"aten::reciprocal.out", [](Call& c) -> Results { return 1 / c.wide(0); }},
    {"aten::relu.out",
     [](Call& c) -> Results { return Where(IsNegative(c.tensor(0)), c.tensor(0).Like(0), c.tensor(0)); }},
    {"aten::remainder.Scalar_out", [](Call& c) -> Results { return Remainder(c.wide(0), c.wide(1)); }},
    {"aten::remainder.Tensor_out", [](Call& c) -> Results { return Remainder(c.wide(0), c.wide(1)); }},
    {"aten::round.out", Rounding<Op::kRound>},
    {"aten::rsqrt.out", [](Call& c) -> Results { return 1 / Apply(Op::kSqrt, {c.wide(0)}); }},
    {"aten::rsub.Scalar_out", Subtract<1>},
    {"aten::sigmoid.out", Unary<Op::kSigmoid>},
    {"aten::sign.out", Sign},
    {"aten::sin.out", Unary<Op::kSin>},
    {"aten::sinh.out", Unary<Op::kSinh>},
    {"aten::sqrt.out", Unary<Op::kSqrt>},
    {"aten::sub.Scalar_out", Subtract<0>},
    {"aten::sub.out", Subtract<0>},
    {"aten::tan.out", Unary<Op::kTan>},
    {"aten::tanh.out", Unary<Op::kTanh>},
    {"aten::tril.out", LowerTriangle},
    {"aten::trunc.out", Rounding<Op::kTrunc>},
    {"aten::where.self_out", Select},
};

}  // namespace

std::span<const Operator> Pointwise() { return kPointwise; }

}  // namespace tare::aten
