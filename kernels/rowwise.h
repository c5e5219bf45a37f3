// The decoder's kernels that take one row at a time.
#pragma once

#include "kernels/exp.h"
#include "kernels/vector.h"

namespace tare::kernels {
namespace {

template <class Isa>
class Rowwise {
 public:
  static void RmsNorm(const float* x, const float* weights, size_t size, float epsilon, float* y) {
    Floats squares = {}, other_squares = {};  // Taking turns, they hide each other's latency.
    ForEachVector(size, [&](auto part) {
      const Floats sum = Isa::MulAdd(part.From(x), part.From(x), squares);
      squares = other_squares;
      other_squares = sum;
    });
    const float sum = Fold(squares + other_squares, [](auto a, auto b) { return a + b; });
    const float scale = 1 / __builtin_sqrtf(sum / static_cast<float>(size) + epsilon);
    ForEachVector(size, [&](auto part) { part.To(y, part.From(x) * scale * part.From(weights)); });
  }

  static void Rotate(const float* x, const float* table, size_t size, float* y) {
    const size_t half = size / 2;
    ForEachVector(half, [&](auto part) {
      const Floats a = part.From(x), b = part.From(x + half), cos = part.From(table), sin = part.From(table + half);
      part.To(y, a * cos - b * sin);
      part.To(y + half, b * cos + a * sin);
    });
  }

  static void Swiglu(const float* gate, const float* up, size_t size, float* y) {
    ForEachVector(size, [&](auto part) {
      const Floats x = part.From(gate);
      const Floats e = ExpOfNegative<Isa>(Min(x, -x));
      part.To(y, x * (x < 0 ? e : Isa::Splat(1)) / (e + 1) * part.From(up));
    });
  }

 private:
  using Floats = typename Isa::Floats;

  // The same lanes of several arrays. Lanes past `count` read as zero, and are not written.
  struct Part {
    size_t first, count;

    TARE_INLINE Floats From(const float* array) const {
      Floats x = {};
      std::memcpy(&x, array + first, count * sizeof(float));
      return x;
    }
    TARE_INLINE void To(float* array, Floats x) const { std::memcpy(array + first, &x, count * sizeof(float)); }
  };

  struct WholePart {
    size_t first;

    TARE_INLINE Floats From(const float* array) const { return Load<Floats>(array + first); }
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
