#include "kernels/make_kernel.h"
#include "kernels/neon_matmul.h"

namespace tare::kernels {
namespace {

// A sum is four channels of one row.
struct Sdot : Neon {
  static constexpr CodeOrder kOrder = kSdotOrder;
  static constexpr size_t kRows = 1;

  // A pair of rows serves two steps. The order suits a Cortex-A55, which runs it as written: each load comes as soon as
  // a register is free, and two of them fill the wait between a product and the decoding that follows it.
  template <size_t kSteps, size_t kBands, size_t kWidth>
  TARE_INLINE static void Multiply(const std::byte* codes, auto operand, Ints (&sums)[kBands][kWidth]) {
    constexpr size_t kPairs = DivideRoundingUp(kBands, 2);
    Chars next[2] = {operand(0, 1, Chars{}), operand(1, 1, Chars{})}, pairs[kPairs];
    const auto load_pairs = [&](size_t first, size_t end) TARE_INLINE_LAMBDA {
      TARE_UNROLL
      for (size_t i = first; i < end; ++i, codes += kBytes) pairs[i] = LoadHere<Chars>(codes);
    };
    const auto add = [&](size_t v, Chars weights, size_t half, size_t first_row, size_t end) TARE_INLINE_LAMBDA {
      TARE_UNROLL
      for (size_t row = first_row; row < end; ++row) Add(sums[row][v], weights, pairs[row / 2], row % 2 * 2 + half);
    };
    load_pairs(0, kPairs);
    TARE_UNROLL
    for (size_t i = 0; i < kSteps * kWidth / 2; i += 2) {
      const size_t step = i / kWidth * 2, v = i % kWidth;
      const bool ends_step = v + 2 == kWidth, is_last = ends_step && step + 2 == kSteps;
      const Chars odd[2] = {next[0], next[1]};
      const Chars even[2] = {operand(step, v, odd[0]), operand(step + 1, v, odd[1])};
      add(v, even[0], 0, 0, kBands);
      add(v, even[1], 1, 0, kBands);
      TARE_UNROLL
      for (size_t half = 0; half < 2; ++half) {
        if (!is_last) next[half] = operand((ends_step ? step + 2 : step) + half, (v + 3) % kWidth, Chars{});
      }
      add(v + 1, odd[0], 0, 0, kBands);
      add(v + 1, odd[1], 1, 0, Min<size_t>(2, kBands));
      if (ends_step && !is_last) load_pairs(0, 1);
      add(v + 1, odd[1], 1, 2, kBands);
      if (ends_step && !is_last) load_pairs(1, kPairs);
    }
  }

  // In assembly, so that it keeps its place among the loads.
  TARE_INLINE static void Add(Ints& sums, Chars weights, Chars pair, size_t lane) {
    if (lane == 0) asm volatile("sdot %0.4s, %1.16b, %2.4b[0]" : "+w"(sums) : "w"(weights), "w"(pair));
    if (lane == 1) asm volatile("sdot %0.4s, %1.16b, %2.4b[1]" : "+w"(sums) : "w"(weights), "w"(pair));
    if (lane == 2) asm volatile("sdot %0.4s, %1.16b, %2.4b[2]" : "+w"(sums) : "w"(weights), "w"(pair));
    if (lane == 3) asm volatile("sdot %0.4s, %1.16b, %2.4b[3]" : "+w"(sums) : "w"(weights), "w"(pair));
  }

  template <class Vector>
  TARE_INLINE static Vector Row(const Vector* sums, size_t, size_t v) {
    return sums[v];
  }
};

template <WeightFormat kFormat, Scaling kScaling>
using Multiplier = NeonMatmul<Sdot, kFormat, kScaling>;

}  // namespace

extern constexpr KernelSet kNeonDotSet = MakeKernelSet<Neon, Multiplier, kSdotOrder>("neon_dot", kNeonDot);

}  // namespace tare::kernels
