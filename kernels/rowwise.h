// A transformer's kernels that take one row at a time.
#pragma once

#include <utility>

#include "kernels/decoder_kernels.h"
#include "kernels/exp.h"
#include "kernels/vector.h"

namespace tare::kernels {
namespace {

template <class Isa>
class Rowwise {
 public:
  using Floats = typename Isa::Floats;

  TARE_INLINE static Floats Add(Floats a, Floats b) { return a + b; }
  TARE_INLINE static Floats Subtract(Floats a, Floats b) { return a - b; }
  TARE_INLINE static Floats Multiply(Floats a, Floats b) { return a * b; }
  TARE_INLINE static Floats Divide(Floats a, Floats b) { return a / b; }

  template <Floats (*kCombine)(Floats, Floats)>
  static void Binary(RowOperand a, RowOperand b, size_t size, float* y) {
    const Floats first_a = Isa::Splat(*a.data), first_b = Isa::Splat(*b.data);
    ForEachVector(size, [&](auto part) {
      part.To(y, kCombine(a.is_scalar ? first_a : part.From(a.data), b.is_scalar ? first_b : part.From(b.data)));
    });
  }

  TARE_INLINE static Floats Silu(Floats x) { return TimesSigmoid(x, x); }

  // x/2 (1 + tanh u) = x sigmoid(2u), where u = sqrt(2/pi) (x + 0.044715 x^3).
  TARE_INLINE static Floats ApproxGelu(Floats x) {
    constexpr float kSlope = 1.5957691216F;
    return TimesSigmoid(x, x * Isa::MulAdd(x * x, Isa::Splat(0.044715F * kSlope), Isa::Splat(kSlope)));
  }

  // x P(X <= x) for a normal X. The tail is Abramowitz and Stegun's 7.1.26, which is right to 1e-7.
  TARE_INLINE static Floats Gelu(Floats x) {
    constexpr float kHalvedTerms[] = {-0.7265760135F, 0.7107068705F, -0.142248368F, 0.127414796F};
    const Floats t = 1 / Isa::MulAdd(Max(x, -x), Isa::Splat(0.2316418883F), Isa::Splat(1));
    Floats series = Isa::Splat(0.5307027145F);
    TARE_UNROLL
    for (const float term : kHalvedTerms) series = Isa::MulAdd(series, t, Isa::Splat(term));
    const Floats tail = series * t * ExpOfNegative<Isa>(x * x * -0.5F);
    return x * (x < 0 ? tail : 1 - tail);
  }

  template <Floats (*kCurve)(Floats)>
  static void Unary(const float* x, size_t size, float* y) {
    ForEachVector(size, [&](auto part) { part.To(y, kCurve(part.From(x))); });
  }

  static void Swiglu(const float* gate, const float* up, size_t size, float* y) {
    ForEachVector(size, [&](auto part) { part.To(y, Silu(part.From(gate)) * part.From(up)); });
  }

  static void RmsNorm(const float* x, const float* weights, size_t size, float epsilon, float* y) {
    const float scale = InverseRms(x, size, epsilon);
    ForEachVector(size, [&](auto part) { part.To(y, part.From(x) * scale * part.From(weights)); });
  }

  // The mean comes out first, since a sum of squares less the squared mean can lose every digit.
  static void LayerNorm(const float* x, const float* weights, const float* bias, size_t size, float epsilon, float* y) {
    const float mean = Mean(size, [x](auto part, Floats sums) { return sums + part.From(x); });
    ForEachVector(size, [&](auto part) { part.To(y, part.From(x) - mean); });
    const float scale = InverseRms(y, size, epsilon);
    ForEachVector(
        size, [&](auto part) { part.To(y, Isa::MulAdd(part.From(y) * scale, part.From(weights), part.From(bias))); });
  }

  static void RopeHalves(const RopeArgs& args) {
    const RopeArgs r = args;
    ForEachVector(r.pairs, [&](auto part) {
      const Floats a = part.From(r.x), b = part.From(r.x + r.pairs);
      part.To(r.y, a * part.From(r.cosines) - b * part.From(r.sines));
      part.To(r.y + r.pairs, b * part.From(r.cosines + r.second_entries) + a * part.From(r.sines + r.second_entries));
    });
  }

  static void RopeInterleaved(const RopeArgs& args) {
    const RopeArgs r = args;
    [&]<size_t... kLane>(std::index_sequence<kLane...>) {
      const Floats signs = {(kLane % 2 == 0 ? -1.0F : 1.0F)...};
      ForEachVector(2 * r.pairs, [&](auto part) {
        const Floats x = part.From(r.x), cosines = part.HalfFrom(r.cosines), sines = part.HalfFrom(r.sines);
        part.To(r.y, x * __builtin_shufflevector(cosines, cosines, kLane / 2 ...) +
                         __builtin_shufflevector(x, x, kLane ^ 1 ...) * signs *
                             __builtin_shufflevector(sines, sines, kLane / 2 ...));
      });
    }
    (std::make_index_sequence<Isa::kLanes>());
  }

 private:
  TARE_INLINE static Floats TimesSigmoid(Floats x, Floats u) {
    const Floats e = ExpOfNegative<Isa>(Min(u, -u));
    return x * (u < 0 ? e : Isa::Splat(1)) / (e + 1);
  }

  TARE_INLINE static float Mean(size_t size, auto add) {
    Floats sums = {}, other_sums = {};  // Two accumulators, used alternately, hide the latency of an add.
    ForEachVector(size, [&](auto part) {
      const Floats added = add(part, sums);
      sums = other_sums;
      other_sums = added;
    });
    return ReduceLanes(sums + other_sums, [](auto a, auto b) { return a + b; }) / static_cast<float>(size);
  }

  TARE_INLINE static float InverseRms(const float* x, size_t size, float epsilon) {
    const float square =
        Mean(size, [x](auto part, Floats sums) { return Isa::MulAdd(part.From(x), part.From(x), sums); });
    return 1 / __builtin_sqrtf(square + epsilon);
  }

  // The same lanes of several arrays. Lanes past `count` read as zero, and are not written.
  struct Part {
    size_t first, count;

    TARE_INLINE Floats From(const float* array) const {
      Floats x = {};
      std::memcpy(&x, array + first, count * sizeof(float));
      return x;
    }
    // From an array with one element for each two lanes, into the lower half.
    TARE_INLINE Floats HalfFrom(const float* array) const { return Part{first / 2, count / 2}.From(array); }
    TARE_INLINE void To(float* array, Floats x) const { std::memcpy(array + first, &x, count * sizeof(float)); }
  };

  struct WholePart {
    size_t first;

    TARE_INLINE Floats From(const float* array) const { return Load<Floats>(array + first); }
    TARE_INLINE Floats HalfFrom(const float* array) const {
      const auto half = Load<typename VectorOf<float, Isa::kBytes / 2>::Type>(array + first / 2);
      return [&]<size_t... kLane>(std::index_sequence<kLane...>) {
        return __builtin_shufflevector(half, half, kLane...);
      }
      (std::make_index_sequence<Isa::kLanes>());
    }
    TARE_INLINE void To(float* array, Floats x) const { Store(array + first, x); }
  };

  TARE_INLINE static void ForEachVector(size_t size, auto body) {
    const size_t rest = size % Isa::kLanes;
    for (size_t i = 0; i < size - rest; i += Isa::kLanes) body(WholePart{i});
    if (rest != 0) body(Part{size - rest, rest});
  }
};

}  // namespace
}  // namespace tare::kernels
