// The passes over a vocabulary's logits that sampling makes.
#pragma once

#include "kernels/exp.h"
#include "kernels/vector.h"

namespace tare::kernels {
namespace {

template <class Isa>
class Logits {
 public:
  static float Greatest(const float* logits, size_t count) {
    Floats most = Isa::Splat(logits[0]);
    typename Isa::Uints zeros = {};  // x * 0 is NaN unless x is finite.
    ForEach(logits, count, logits[0], [&](Floats x) TARE_INLINE_LAMBDA {
      most = Isa::AtLeast(x, most);
      zeros |= As<typename Isa::Uints>(x * 0.0F) << 1;
    });
    const bool is_finite = ReduceLanes(zeros, [](auto a, auto b) { return a | b; }) == 0;
    return is_finite ? ReduceLanes(most, [](auto a, auto b) { return Max(a, b); }) : __builtin_nanf("");
  }

  static float SumExp(const float* logits, size_t count, float greatest, double inverse_temperature, float floor) {
    // In two parts, so that rounding it does not tilt every term the same way.
    const auto high = static_cast<float>(inverse_temperature), low = static_cast<float>(inverse_temperature - high);
    Floats sums = {};
    ForEach(logits, count, -__builtin_inff(), [&](Floats x) TARE_INLINE_LAMBDA {
      const Floats weights = ExpOfNegative<Isa>(Isa::MulAdd(x - greatest, Isa::Splat(high), (x - greatest) * low));
      sums += x >= floor ? weights : Floats{};
    });
    return ReduceLanes(sums, [](auto a, auto b) { return a + b; });
  }

 private:
  using Floats = typename Isa::Floats;

  // The last vector is filled up with `padding`.
  TARE_INLINE static void ForEach(const float* values, size_t count, float padding, auto body) {
    const size_t rest = count % Isa::kLanes;
    for (size_t i = 0; i < count - rest; i += Isa::kLanes) body(Load<Floats>(values + i));
    if (rest == 0) return;
    Floats last = Isa::Splat(padding);
    std::memcpy(&last, values + count - rest, rest * sizeof(float));
    body(last);
  }
};

}  // namespace
}  // namespace tare::kernels
