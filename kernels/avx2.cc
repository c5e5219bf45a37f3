#include "kernels/make_kernel.h"
#include "kernels/x86.h"

namespace tare::kernels {
namespace {

// A tile takes all 16 registers: 12 sums, 2 operands, a broadcast and a product.
constexpr uint8_t kTileRows = 6;

// Both products come before both additions, an order that Zen 3 spreads better over its pipes.
template <class Vector>
TARE_INLINE void AddProducts(Ymm::Ints* sums, __m256i left, __m256i right) {
  const Vector products[2] = {Pin(As<Vector>(left)), Pin(As<Vector>(right))};
  sums[0] = Pin(As<Ymm::Ints>(As<Vector>(sums[0]) + products[0]));
  sums[1] = Pin(As<Ymm::Ints>(As<Vector>(sums[1]) + products[1]));
}

// Sums stay in 16 bits for a whole block. Each half of a lane takes 16 products, and 16 * 255 * 8 is under 2^15.
template <Scaling kScaling>
struct FourBitDot : Ymm {
  static constexpr ActivationLayout kActivations = MixedSignLayout(kScaling, kTileRows, 4);

  TARE_INLINE static __m256i Multiply(__m256i activations, Ints weights) {
    return kScaling == Scaling::kPerRow ? _mm256_maddubs_epi16(activations, As<__m256i>(weights))
                                        : _mm256_maddubs_epi16(As<__m256i>(weights), activations);
  }

  TARE_INLINE static void Step(Ints* sums, const std::byte* block, size_t step, const Ints* operands) {
    const __m256i four = Broadcast(block + 4 * step);
    AddProducts<Shorts>(sums, Multiply(four, operands[0]), Multiply(four, operands[1]));
  }

  TARE_INLINE static Ints Widen(Ints sums) {
    return As<Ints>(_mm256_madd_epi16(As<__m256i>(sums), _mm256_set1_epi16(1)));
  }
};

// Two products of full bytes would saturate vpmaddubsw, so both sides are 16 bits wide.
template <Scaling kScaling>
struct EightBitDot : Ymm {
  static constexpr ActivationLayout kActivations = {
      kScaling == Scaling::kPerRow ? ActivationCode::kUint16 : ActivationCode::kInt16, kTileRows, kScaling};

  TARE_INLINE static void Step(Ints* sums, const std::byte* block, size_t step, const Ints* operands) {
    const __m256i two = Broadcast(block + step % 2 * kBlockDepth + step / 2 * 4);
    AddProducts<Ints>(sums, _mm256_madd_epi16(two, As<__m256i>(operands[0])),
                      _mm256_madd_epi16(two, As<__m256i>(operands[1])));
  }
};

}  // namespace

extern constexpr KernelSet kAvx2Set =
    MakeKernelSet<Ymm, FourBitDot, EightBitDot>("avx2", kAvx2, /*measured_faster=*/true);

}  // namespace tare::kernels
