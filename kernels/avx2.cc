#include "kernels/make_kernel.h"
#include "kernels/matmul.h"
#include "kernels/x86.h"

namespace tare::kernels {
namespace {

// Both products come before both additions, an order that Zen 3 spreads better over its pipes.
template <class Vector>
TARE_INLINE void AddProducts(Ymm::Ints* sums, __m256i left, __m256i right) {
  const Vector products[2] = {Pin(As<Vector>(left)), Pin(As<Vector>(right))};
  sums[0] = As<Ymm::Ints>(Pin(As<Vector>(sums[0]) + products[0]));
  sums[1] = As<Ymm::Ints>(Pin(As<Vector>(sums[1]) + products[1]));
}

// For levels of up to 6 bits. Each half of a lane sums half of a part's products in 16 bits: at most 16 * 255 * 8 per
// row, and per block 16 * 127 * 16 or 8 * 127 * 32. Past 4 bits, the sums must start at a compensation to fit.
template <WeightFormat kFormat, Scaling kScaling>
struct NarrowDot : Ymm {
  static constexpr FormatTraits kTraits = TraitsOf(kFormat);
  static constexpr ActivationLayout kActivations = MixedSignLayout(
      kFormat, kScaling,
      kTraits.has_factors() || kTraits.bits > 4 ? Compensation::kHalfStarts : Compensation::kCorrection);
  static constexpr size_t kPanelsTogether = 1;

  TARE_INLINE static __m256i Multiply(__m256i activations, Ints weights) {
    return kScaling == Scaling::kPerRow ? _mm256_maddubs_epi16(activations, As<__m256i>(weights))
                                        : _mm256_maddubs_epi16(As<__m256i>(weights), activations);
  }

  TARE_INLINE static void Step(Ints* sums, const std::byte* block, size_t step, const Ints* operands) {
    const __m256i four = Broadcast(block + 4 * step);
    AddProducts<Ushorts>(sums, Multiply(four, operands[0]), Multiply(four, operands[1]));
  }

  TARE_INLINE static Ints Widen(Ints sums) { return AddTimes(Ints{}, sums, AsFactor(Ints{} + 1)); }
  TARE_INLINE static Ints AsFactor(Ints numbers) { return (numbers & 0xFFFF) | As<Ints>(As<Uints>(numbers) << 16); }
  TARE_INLINE static Ints AddTimes(Ints whole, Ints sums, Ints factors) {
    return whole + As<Ints>(_mm256_madd_epi16(As<__m256i>(sums), As<__m256i>(factors)));
  }
};

// Two products of full bytes would saturate vpmaddubsw, so both sides are 16 bits wide.
template <WeightFormat kFormat, Scaling kScaling>
struct WideDot : Ymm {
  static constexpr ActivationLayout kActivations = LayoutFor(
      kFormat, kScaling, kScaling == Scaling::kPerRow ? ActivationCode::kUint16 : ActivationCode::kInt16, kTileRows);
  static constexpr size_t kPanelsTogether = 1;

  TARE_INLINE static void Step(Ints* sums, const std::byte* block, size_t step, const Ints* operands) {
    const __m256i two = Broadcast(block + step % 2 * kBlockDepth + step / 2 * 4);
    AddProducts<Ints>(sums, _mm256_madd_epi16(two, As<__m256i>(operands[0])),
                      _mm256_madd_epi16(two, As<__m256i>(operands[1])));
  }
};

template <WeightFormat kFormat, Scaling kScaling>
using Multiplier = Matmul<
    std::conditional_t<TraitsOf(kFormat).level_bits() == 8, WideDot<kFormat, kScaling>, NarrowDot<kFormat, kScaling>>,
    kFormat>;

}  // namespace

extern constexpr KernelSet kAvx2Set = MakeKernelSet<Ymm, Multiplier, kLineOrder>("avx2", kAvx2);

}  // namespace tare::kernels
