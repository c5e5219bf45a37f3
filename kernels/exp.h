#pragma once

#include "kernels/vector.h"

namespace tare::kernels {
namespace {

// e^x for x <= 0, to about 2e-7 of its value. It is 0 below -87, where fp32 turns subnormal, and NaN stays NaN.
template <class Isa, class Floats = typename Isa::Floats>
TARE_INLINE Floats ExpOfNegative(Floats x) {
  // x = n ln 2 + r. The first part of ln 2 is short enough to multiply exactly.
  const Floats shifted = Isa::MulAdd(x, Isa::Splat(0x1.715476p0F), Isa::Splat(kRounder + 127));
  const Floats n = shifted - (kRounder + 127);
  const Floats r = Isa::MulAdd(n, Isa::Splat(-0x1.7f7d1cp-20F), Isa::MulAdd(n, Isa::Splat(-0x1.62e4p-1F), x));
  constexpr float kTaylor[] = {1.0F / 120, 1.0F / 24, 1.0F / 6, 1.0F / 2, 1, 1};
  Floats series = Isa::Splat(1.0F / 720);
  TARE_UNROLL
  for (const float term : kTaylor) series = Isa::MulAdd(series, r, Isa::Splat(term));
  return x < -87.0F ? Floats{} : series * As<Floats>(As<typename Isa::Uints>(shifted) << 23);
}

}  // namespace
}  // namespace tare::kernels
