#include "kernels/make_kernel.h"
#include "kernels/neon_matmul.h"

namespace tare::kernels {
namespace {

// A sum is two channels of one row, then the same two of the next.
struct Smmla : Neon {
  static constexpr CodeOrder kOrder = kSmmlaOrder;
  static constexpr size_t kRows = 2;

  // Loads come a few together, and so do products: a Cortex-A510 waits at each change from one to the other.
  template <size_t kSteps, size_t kBands, size_t kWidth>
  TARE_INLINE static void Multiply(const std::byte* codes, auto operand, Ints (&sums)[kBands][kWidth]) {
    constexpr size_t kTogether = 4;  // As many pairs of rows as there are registers left.
    TARE_UNROLL
    for (size_t step = 0; step < kSteps; ++step) {
      Chars operands[kWidth], pairs[kBands];
      TARE_UNROLL
      for (size_t v = 1; v < kWidth; v += 2) operands[v] = operand(step, v, Chars{});
      TARE_UNROLL
      for (size_t first = 0; first < kBands; first += kTogether) {
        const size_t end = Min(first + kTogether, kBands);
        TARE_UNROLL
        for (size_t band = first; band < end; ++band, codes += kBytes) pairs[band] = LoadHere<Chars>(codes);
        TARE_UNROLL
        for (size_t v = 0; v < kWidth; v += 2) {
          if (first == 0) operands[v] = operand(step, v, operands[v + 1]);
        }
        TARE_UNROLL
        for (size_t v = kWidth; v != 0; --v) {
          TARE_UNROLL
          for (size_t band = first; band < end; ++band) Add(sums[band][v - 1], pairs[band], operands[v - 1]);
        }
      }
    }
  }

  // In assembly, so that it keeps its place among the loads.
  TARE_INLINE static void Add(Ints& sums, Chars two_rows, Chars weights) {
    asm volatile("smmla %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(two_rows), "w"(weights));
  }

  TARE_INLINE static Floats LoadBf16(const std::byte* from) { return WidenBf16(LoadTwice(from)); }
  TARE_INLINE static Floats LoadFp16(const std::byte* from) { return WidenFp16(LoadTwice(from)); }
  TARE_INLINE static Ints LoadInt8(const std::byte* from) { return WidenInt8<0, 1, 0, 1>(Load<__fp16>(from)); }
  TARE_INLINE static uint16x4_t LoadTwice(const std::byte* pair) {
    return As<uint16x4_t>(vdup_n_u32(Load<uint32_t>(pair)));
  }

  template <class Vector>
  TARE_INLINE static Vector Row(const Vector* sums, size_t row, size_t v) {
    const auto half = [&](size_t i) { return Load<uint64x1_t>(reinterpret_cast<const uint64_t*>(sums + i) + row); };
    return As<Vector>(vcombine_u64(half(2 * v), half(2 * v + 1)));
  }
};

template <WeightFormat kFormat, Scaling kScaling>
using Multiplier = NeonMatmul<Smmla, kFormat, kScaling>;

}  // namespace

extern constexpr KernelSet kNeonI8mmSet =
    MakeKernelSet<Neon, Multiplier, kSmmlaOrder>("neon_i8mm", kNeonDot | kNeonI8mm);

}  // namespace tare::kernels
