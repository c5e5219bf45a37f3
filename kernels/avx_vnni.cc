#include "kernels/make_kernel.h"
#include "kernels/x86.h"

namespace tare::kernels {
namespace {

// 12 sums, 2 operands and a broadcast, in 16 registers.
template <Scaling kScaling, size_t kWeightBits>
struct VnniDot : Ymm {
  static constexpr ActivationLayout kActivations = MixedSignLayout(kScaling, 6, kWeightBits);

  TARE_INLINE static Ints MultiplyAdd(Ints sums, __m256i activations, __m256i weights) {
    return Pin(As<Ints>(kScaling == Scaling::kPerRow
                            ? _mm256_dpbusd_avx_epi32(As<__m256i>(sums), activations, weights)
                            : _mm256_dpbusd_avx_epi32(As<__m256i>(sums), weights, activations)));
  }

  TARE_INLINE static void Step(Ints* sums, const std::byte* block, size_t step, const Ints* operands) {
    const __m256i four = Broadcast(block + 4 * step);
    sums[0] = MultiplyAdd(sums[0], four, As<__m256i>(operands[0]));
    sums[1] = MultiplyAdd(sums[1], four, As<__m256i>(operands[1]));
  }
};

template <Scaling kScaling>
using FourBitDot = VnniDot<kScaling, 4>;
template <Scaling kScaling>
using EightBitDot = VnniDot<kScaling, 8>;

}  // namespace

extern constexpr KernelSet kAvxVnniSet =
    MakeKernelSet<Ymm, FourBitDot, EightBitDot>("avx_vnni", kAvx2 | kAvxVnni, /*measured_faster=*/false);

}  // namespace tare::kernels
