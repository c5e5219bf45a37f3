#include "kernels/make_kernel.h"
#include "kernels/matmul.h"
#include "kernels/x86.h"

namespace tare::kernels {
namespace {

struct YmmVnni : Ymm {
  static constexpr size_t kPanelsTogether = 1;

  TARE_INLINE static Ints AddByteProducts(Ints sums, Ints a, Ints b) {
    return Pin(As<Ints>(_mm256_dpbusd_avx_epi32(As<__m256i>(sums), As<__m256i>(a), As<__m256i>(b))));
  }
  TARE_INLINE static Ints AddWordProducts(Ints sums, Ints a, Ints b) {
    return As<Ints>(_mm256_dpwssd_avx_epi32(As<__m256i>(sums), As<__m256i>(a), As<__m256i>(b)));
  }
};

template <WeightFormat kFormat, Scaling kScaling>
using Multiplier = Matmul<VnniDot<YmmVnni, kFormat, kScaling>, kFormat>;

}  // namespace

extern constexpr KernelSet kAvxVnniSet = MakeKernelSet<Ymm, Multiplier, kLineOrder>("avx_vnni", kAvx2 | kAvxVnni);

}  // namespace tare::kernels
