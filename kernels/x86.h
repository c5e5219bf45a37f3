// 256-bit vectors, for every x86 set.
#pragma once

#include <immintrin.h>

#include "kernels/vector.h"

namespace tare::kernels {
namespace {

struct Ymm : Lanes<8> {
  TARE_INLINE static Floats MulAdd(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
  TARE_INLINE static Floats LoadFp16(const std::byte* from) { return _mm256_cvtph_ps(Load<__m128i>(from)); }
  TARE_INLINE static void StoreFp16(std::byte* to, Floats x) {
    Store(to, _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
  }

  TARE_INLINE static Floats LoadBf16(const std::byte* from) {
    return As<Floats>(As<Uints>(_mm256_cvtepu16_epi32(Load<__m128i>(from))) << 16);
  }

  TARE_INLINE static Uints LoadHalves(const void* low, const void* high) {
    return As<Uints>(_mm256_set_m128i(Load<__m128i>(high), Load<__m128i>(low)));
  }

  // Every lane is from 0 to 255, so no pack saturates.
  TARE_INLINE static Chars LowBytes(const Ints* four) {
    const __m256i first = _mm256_packs_epi32(As<__m256i>(four[0]), As<__m256i>(four[1]));
    const __m256i second = _mm256_packs_epi32(As<__m256i>(four[2]), As<__m256i>(four[3]));
    const __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    return As<Chars>(_mm256_permutevar8x32_epi32(_mm256_packus_epi16(first, second), order));
  }

  TARE_INLINE static __m256i Broadcast(const std::byte* word) { return _mm256_set1_epi32(Load<int32_t>(word)); }
};

// Fixes a sum in a register at this point. Left alone, GCC regroups a block's additions, computes every product first,
// and spills them.
template <class Vector>
TARE_INLINE Vector Pin(Vector sums) {
  asm volatile("" : "+x"(sums));
  return sums;
}

}  // namespace
}  // namespace tare::kernels
