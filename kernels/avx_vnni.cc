#include "kernels/make_kernel.h"
#include "kernels/x86.h"

namespace tare::kernels {
namespace {

// 12 sums, 2 operands and a broadcast, in 16 registers.
struct VnniDot : Ymm {
  static constexpr ActivationLayout kActivations = {ActivationCode::kUint8, 6};

  TARE_INLINE static void Step(Ints* sums, const std::byte* block, size_t step, const Ints* operands) {
    const __m256i four = Broadcast(block + 4 * step);
    sums[0] = Pin(As<Ints>(_mm256_dpbusd_avx_epi32(As<__m256i>(sums[0]), four, As<__m256i>(operands[0]))));
    sums[1] = Pin(As<Ints>(_mm256_dpbusd_avx_epi32(As<__m256i>(sums[1]), four, As<__m256i>(operands[1]))));
  }
};

}  // namespace

extern constexpr KernelSet kAvxVnniSet =
    MakeKernelSet<Ymm, VnniDot>("avx_vnni", kAvx2 | kAvxVnni, /*measured_faster=*/false);

}  // namespace tare::kernels
