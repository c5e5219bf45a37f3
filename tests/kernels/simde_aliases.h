// Included ahead of a kernel's source file, to send the intrinsics that AVX2 lacks to SIMDe.
#pragma once

#include <immintrin.h>
#include <simde/x86/avx512/broadcast.h>
#include <simde/x86/avx512/dpbusd.h>
#include <simde/x86/avx512/fmadd.h>
#include <simde/x86/avx512/shuffle.h>

#include <array>
#include <bit>

// Out of line, because each is long.
[[gnu::noinline]] inline simde__m256i EmulateDpbusd(simde__m256i sums, simde__m256i a, simde__m256i b) {
  return simde_mm256_dpbusd_epi32(sums, a, b);
}

[[gnu::noinline]] inline simde__m512i EmulateDpbusd(simde__m512i sums, simde__m512i a, simde__m512i b) {
  return simde_mm512_dpbusd_epi32(sums, a, b);
}

// SIMDe 0.7 lacks the rest.
template <class Vector>
[[gnu::noinline]] Vector EmulateDpwssd(Vector sums, Vector a, Vector b) {
  using Words = std::array<int16_t, sizeof(Vector) / 2>;
  const auto left = std::bit_cast<Words>(a), right = std::bit_cast<Words>(b);
  auto lanes = std::bit_cast<std::array<uint32_t, sizeof(Vector) / 4>>(sums);
  for (size_t i = 0; i < left.size(); ++i) lanes[i / 2] += left[i] * right[i];
  return std::bit_cast<Vector>(lanes);
}

inline simde__m512i EmulateByteWidening(uint16_t mask, simde__m128i bytes) {
  const simde__m128i_private from = simde__m128i_to_private(bytes);
  simde__m512i_private to;
  for (int i = 0; i < 16; ++i) to.i32[i] = mask >> i & 1 ? from.i8[i] : 0;
  return simde__m512i_from_private(to);
}

inline simde__m512i EmulateWidening(uint16_t mask, simde__m256i halves) {
  const simde__m256i_private from = simde__m256i_to_private(halves);
  simde__m512i_private to;
  for (int i = 0; i < 16; ++i) to.u32[i] = mask >> i & 1 ? from.u16[i] : 0;
  return simde__m512i_from_private(to);
}

inline simde__m512 EmulateFp16Widening(uint16_t mask, simde__m256i halves) {
  const simde__m256i_private from = simde__m256i_to_private(halves);
  simde__m512_private to;
  for (int i = 0; i < 16; ++i) to.f32[i] = mask >> i & 1 ? _cvtsh_ss(from.u16[i]) : 0;
  return simde__m512_from_private(to);
}

#define __m512 simde__m512
#define __m512i simde__m512i
#define _mm256_dpbusd_avx_epi32 EmulateDpbusd
#define _mm512_dpbusd_epi32 EmulateDpbusd
#define _mm512_fmadd_ps simde_mm512_fmadd_ps
#define _mm512_maskz_cvtepu16_epi32 EmulateWidening
#define _mm512_maskz_cvtph_ps EmulateFp16Widening
#define _mm256_dpwssd_avx_epi32 EmulateDpwssd
#define _mm512_dpwssd_epi32 EmulateDpwssd
#define _mm512_maskz_broadcast_i32x4 simde_mm512_maskz_broadcast_i32x4
#define _mm512_maskz_cvtepi8_epi32 EmulateByteWidening
#define _mm512_shuffle_epi8 simde_mm512_shuffle_epi8

#define TARE_KERNELS_EMULATED
#define kAvxVnniSet kEmulatedAvxVnniSet
#define kAvx512VnniSet kEmulatedAvx512VnniSet
