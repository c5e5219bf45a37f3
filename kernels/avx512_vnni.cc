#include "kernels/make_kernel.h"
#include "kernels/x86.h"

namespace tare::kernels {
namespace {

struct Zmm : Lanes<16> {
  static constexpr size_t kRegisters = 32;

  TARE_INLINE static Floats MulAdd(Floats a, Floats b, Floats c) {
    return As<Floats>(_mm512_fmadd_ps(As<__m512>(a), As<__m512>(b), As<__m512>(c)));
  }

  // Masked, because GCC 12 warns of an uninitialized value inside the plain form.
  TARE_INLINE static Floats LoadFp16(const std::byte* from) {
    return As<Floats>(_mm512_maskz_cvtph_ps(0xFFFF, Load<__m256i>(from)));
  }

  TARE_INLINE static void StoreFp16(std::byte* to, Floats x) {
    Ymm::StoreFp16(to, __builtin_shufflevector(x, x, 0, 1, 2, 3, 4, 5, 6, 7));
    Ymm::StoreFp16(to + 16, __builtin_shufflevector(x, x, 8, 9, 10, 11, 12, 13, 14, 15));
  }
};

// A panel is one register wide, and a broadcast is slower than vpdpbusd, so each serves four panels. That takes 24 sums
// and 4 operands, in 32 registers.
template <Scaling kScaling, size_t kWeightBits>
struct ZmmDot : Zmm {
  static constexpr ActivationLayout kActivations = MixedSignLayout(kScaling, 6, kWeightBits);
  static constexpr size_t kPanelsTogether = 4;

  TARE_INLINE static Floats LoadBf16(const std::byte* from) {
    return As<Floats>(As<Uints>(_mm512_maskz_cvtepu16_epi32(0xFFFF, Load<__m256i>(from))) << 16);
  }

  TARE_INLINE static void Step(Ints* sums, const std::byte* block, size_t step, const Ints* operands) {
    const __m512i four = _mm512_set1_epi32(Load<int32_t>(block + 4 * step));
    const auto weights = As<__m512i>(*operands);
    *sums = As<Ints>(kScaling == Scaling::kPerRow ? _mm512_dpbusd_epi32(As<__m512i>(*sums), four, weights)
                                                  : _mm512_dpbusd_epi32(As<__m512i>(*sums), weights, four));
  }
};

template <Scaling kScaling>
using FourBitDot = ZmmDot<kScaling, 4>;
template <Scaling kScaling>
using EightBitDot = ZmmDot<kScaling, 8>;

}  // namespace

extern constexpr KernelSet kAvx512VnniSet =
    MakeKernelSet<Ymm, FourBitDot, EightBitDot, Zmm>("avx512_vnni", kAvx2 | kAvx512Vnni, /*measured_faster=*/true);

}  // namespace tare::kernels
