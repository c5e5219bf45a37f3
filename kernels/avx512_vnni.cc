#include "kernels/make_kernel.h"
#include "kernels/matmul.h"
#include "kernels/x86.h"

namespace tare::kernels {
namespace {

struct Zmm : Lanes<16> {
  static constexpr size_t kRegisters = 32;

  TARE_INLINE static Floats MulAdd(Floats a, Floats b, Floats c) {
    return As<Floats>(_mm512_fmadd_ps(As<__m512>(a), As<__m512>(b), As<__m512>(c)));
  }

  // Loads are masked, because GCC 12 warns of an uninitialized value inside the plain forms.
  TARE_INLINE static Floats LoadFp16(const std::byte* from) {
    return As<Floats>(_mm512_maskz_cvtph_ps(0xFFFF, Load<__m256i>(from)));
  }

  TARE_INLINE static void StoreFp16(std::byte* to, Floats x) {
    Ymm::StoreFp16(to, __builtin_shufflevector(x, x, 0, 1, 2, 3, 4, 5, 6, 7));
    Ymm::StoreFp16(to + 16, __builtin_shufflevector(x, x, 8, 9, 10, 11, 12, 13, 14, 15));
  }

  TARE_INLINE static Floats LoadBf16(const std::byte* from) {
    return As<Floats>(As<Uints>(_mm512_maskz_cvtepu16_epi32(0xFFFF, Load<__m256i>(from))) << 16);
  }

  TARE_INLINE static Ints LoadInt8(const std::byte* from) {
    return As<Ints>(_mm512_maskz_cvtepi8_epi32(0xFFFF, Load<__m128i>(from)));
  }

  TARE_INLINE static Chars LookUp(const int8_t* table, Chars codes) {
    return As<Chars>(
        _mm512_shuffle_epi8(_mm512_maskz_broadcast_i32x4(0xFFFF, Load<__m128i>(table)), As<__m512i>(codes)));
  }

  TARE_INLINE static Ints AddByteProducts(Ints sums, Ints a, Ints b) {
    return As<Ints>(_mm512_dpbusd_epi32(As<__m512i>(sums), As<__m512i>(a), As<__m512i>(b)));
  }
  TARE_INLINE static Ints AddWordProducts(Ints sums, Ints a, Ints b) {
    return As<Ints>(_mm512_dpwssd_epi32(As<__m512i>(sums), As<__m512i>(a), As<__m512i>(b)));
  }
};

// A panel is one register wide, and each broadcast serves four. With scales by block it serves two, which leaves
// registers for the totals.
template <WeightFormat kFormat, Scaling kScaling>
struct ZmmDot : VnniDot<Zmm, kFormat, kScaling> {
  static constexpr size_t kPanelsTogether = kScaling == Scaling::kPerBlock ? 2 : 4;
};

template <WeightFormat kFormat, Scaling kScaling>
using Multiplier = Matmul<ZmmDot<kFormat, kScaling>, kFormat>;

}  // namespace

extern constexpr KernelSet kAvx512VnniSet =
    MakeKernelSet<Ymm, Multiplier, kLineOrder, Zmm>("avx512_vnni", kAvx2 | kAvx512Vnni);

}  // namespace tare::kernels
