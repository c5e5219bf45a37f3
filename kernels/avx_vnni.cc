#include "kernels/make_kernel.h"
#include "kernels/x86.h"

namespace tare::kernels {
namespace {

// 12 sums, 2 operands and a broadcast, in 16 registers.
struct VnniDot : Ymm {
  static constexpr ActivationLayout kActivations = {ActivationCode::kUint8, 6};

  TARE_INLINE static Ints Step(Ints sums, const std::byte* block, size_t step, Ints operand) {
    return As<Ints>(Pin(_mm256_dpbusd_avx_epi32(As<__m256i>(sums), Broadcast(block + 4 * step), As<__m256i>(operand))));
  }

  TARE_INLINE static Ints Widen(Ints sums) { return sums; }
};

}  // namespace

extern constexpr KernelSet kAvxVnniSet =
    MakeKernelSet<Ymm, VnniDot>("avx_vnni", kAvx2 | kAvxVnni, /*measured_faster=*/false);

}  // namespace tare::kernels
