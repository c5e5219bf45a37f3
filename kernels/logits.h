// The passes over a vocabulary's logits that sampling makes.
#pragma once

#include "kernels/vector.h"

namespace tare::kernels {
namespace {

template <class Isa>
class Logits {
 public:
  static float Greatest(const float* logits, size_t count) {
    using Floats = typename Isa::Floats;
    Floats most = Isa::Splat(logits[0]);
    typename Isa::Uints zeros = {};  // x * 0 is NaN unless x is finite.
    ForEach<Floats>(logits, count, logits[0], [&](Floats x) TARE_INLINE_LAMBDA {
      most = Isa::AtLeast(x, most);
      zeros |= As<typename Isa::Uints>(x * 0.0F) << 1;
    });
    const bool is_finite = Fold(zeros, [](auto a, auto b) { return a | b; }) == 0;
    return is_finite ? Fold(most, [](auto a, auto b) { return Max(a, b); }) : __builtin_nanf("");
  }

  // Each term is computed in fp64 and rounded to fp32, so that it is the one that std::exp gives a float.
  static double SumOdds(const float* logits, size_t count, float greatest, double inverse_temperature, float floor) {
    Doubles sums = {};
    ForEach<Halves>(logits, count, -__builtin_inff(), [&](Halves x) TARE_INLINE_LAMBDA {
      constexpr float kLeastExponent = -87;  // Below it, fp32 turns subnormal.
      const Halves exponent = Narrow(Widen(x - greatest) * inverse_temperature);
      const Halves odds = Narrow(Exp(Widen(exponent < kLeastExponent ? kLeastExponent : exponent)));
      sums += Widen(x >= floor && exponent >= kLeastExponent ? odds : 0);
    });
    double total = 0;
    for (size_t i = 0; i < sizeof(Doubles) / sizeof(double); ++i) total += sums[i];
    return total;
  }

 private:
  using Doubles = typename VectorOf<double, Isa::kBytes>::Type;
  using Bits = typename VectorOf<uint64_t, Isa::kBytes>::Type;
  using Halves = typename VectorOf<float, Isa::kBytes / 2>::Type;  // As many floats as there are doubles.

  TARE_INLINE static Doubles Widen(Halves x) { return __builtin_convertvector(x, Doubles); }
  TARE_INLINE static Halves Narrow(Doubles x) { return __builtin_convertvector(x, Halves); }

  // To 2e-10 of its value. x = n ln 2 + r, and adding the rounder leaves n + 1023 in the low bits.
  TARE_INLINE static Doubles Exp(Doubles x) {
    constexpr double kDoubleRounder = 0x1.8p52 + 1023;
    const Doubles shifted = x * 0x1.71547652b82fep0 + kDoubleRounder;
    const Doubles r = x - (shifted - kDoubleRounder) * 0x1.62e42fefa39efp-1, r2 = r * r, r4 = r2 * r2;
    const Doubles low = (1 + r) + r2 * (1.0 / 2 + r * (1.0 / 6));
    const Doubles high = (1.0 / 24 + r * (1.0 / 120)) + r2 * (1.0 / 720 + r * (1.0 / 5040) + r2 * (1.0 / 40320));
    return (low + r4 * high) * As<Doubles>(As<Bits>(shifted) << 52);
  }

  // The last vector is filled up with `padding`.
  template <class Vector>
  TARE_INLINE static void ForEach(const float* values, size_t count, float padding, auto body) {
    constexpr size_t kWidth = sizeof(Vector) / sizeof(float);
    for (size_t i = 0; i + kWidth <= count; i += kWidth) body(Load<Vector>(values + i));
    if (count % kWidth == 0) return;
    Vector last = Vector{} + padding;
    std::memcpy(&last, values + count / kWidth * kWidth, count % kWidth * sizeof(float));
    body(last);
  }
};

}  // namespace
}  // namespace tare::kernels
