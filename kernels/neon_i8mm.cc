#include "kernels/make_kernel.h"
#include "kernels/neon.h"

namespace tare::kernels {
namespace {

// smmla multiplies two rows by two channels over a depth of eight. That pays only for many rows, so a single tile
// keeps the dot product.
template <Scaling kScaling>
struct I8mmDot : NeonDot<kScaling> {
  using Ints = Neon::Ints;

  // From four channels by four weights, twice, to two channels by eight weights, twice.
  TARE_INLINE static void Rearrange(Ints& even, Ints& odd) {
    const Ints first_two = vzip1q_s32(even, odd);
    odd = vzip2q_s32(even, odd);
    even = first_two;
  }

  template <size_t kRows>
  TARE_INLINE static void SumBlock(const std::byte* blocks, const Ints (&operands)[8][4], Ints (&sums)[kRows][4]) {
    constexpr size_t kPairs = (kRows + 1) / 2;
    int32x4_t squares[kPairs][4][2] = {};  // Each holds two channels of one row, then the same two of the next.
    TARE_UNROLL
    for (size_t step = 0; step < 8; step += 2) {
      TARE_UNROLL
      for (size_t i = 0; i < kPairs * 4; ++i) {
        const size_t pair = i % kPairs, v = i / kPairs;
        const std::byte* upper = blocks + 2 * pair * kBlockDepth + 4 * step;
        const std::byte* lower = 2 * pair + 1 < kRows ? upper + kBlockDepth : upper;
        const int8x16_t rows = vcombine_s8(Load<int8x8_t>(upper), Load<int8x8_t>(lower));
        squares[pair][v][0] = vmmlaq_s32(squares[pair][v][0], rows, As<int8x16_t>(operands[step][v]));
        squares[pair][v][1] = vmmlaq_s32(squares[pair][v][1], rows, As<int8x16_t>(operands[step + 1][v]));
      }
    }
    TARE_UNROLL
    for (size_t i = 0; i < kRows * 4; ++i) {
      const size_t row = i / 4, v = i % 4;
      const auto left = As<int64x2_t>(squares[row / 2][v][0]), right = As<int64x2_t>(squares[row / 2][v][1]);
      sums[row][v] += As<Ints>(row % 2 == 0 ? vzip1q_s64(left, right) : vzip2q_s64(left, right));
    }
  }
};

}  // namespace

extern constexpr KernelSet kNeonI8mmSet =
    MakeKernelSet<Neon, I8mmDot, I8mmDot>("neon_i8mm", kNeonDot | kNeonI8mm, /*measured_faster=*/false);

}  // namespace tare::kernels
