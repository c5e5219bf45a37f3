#include "kernels/make_kernel.h"
#include "kernels/x86.h"

namespace tare::kernels {
namespace {

// A tile takes all 16 registers: 12 sums, 2 operands, a broadcast and a product.
constexpr uint8_t kTileRows = 6;

// Sums stay in 16 bits for a whole block. Each half of a lane takes 16 products, and 16 * 255 * 8 is under 2^15.
struct FourBitDot : Ymm {
  static constexpr ActivationLayout kActivations = {ActivationCode::kUint8, kTileRows};

  TARE_INLINE static Ints Step(Ints sums, const std::byte* block, size_t step, Ints operand) {
    const __m256i products = _mm256_maddubs_epi16(Broadcast(block + 4 * step), As<__m256i>(operand));
    return As<Ints>(Pin(As<Shorts>(sums) + As<Shorts>(products)));
  }

  TARE_INLINE static Ints Widen(Ints sums) {
    return As<Ints>(_mm256_madd_epi16(As<__m256i>(sums), _mm256_set1_epi16(1)));
  }
};

// Two products of full bytes would saturate vpmaddubsw, so both sides are 16 bits wide.
struct EightBitDot : Ymm {
  static constexpr ActivationLayout kActivations = {ActivationCode::kUint16, kTileRows};

  TARE_INLINE static Ints Step(Ints sums, const std::byte* block, size_t step, Ints operand) {
    const __m256i pair = Broadcast(block + step % 2 * kBlockDepth + step / 2 * 4);
    return Pin(sums + As<Ints>(_mm256_madd_epi16(pair, As<__m256i>(operand))));
  }

  TARE_INLINE static Ints Widen(Ints sums) { return sums; }
};

}  // namespace

extern constexpr KernelSet kAvx2Set =
    MakeKernelSet<Ymm, FourBitDot, EightBitDot>("avx2", kAvx2, /*measured_faster=*/true);

}  // namespace tare::kernels
