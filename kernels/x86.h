// 256-bit vectors, for every x86 set.
#pragma once

#include <immintrin.h>

#include "kernels/layout.h"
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

  TARE_INLINE static Ints LoadInt8(const std::byte* from) {
    return As<Ints>(_mm256_cvtepi8_epi32(_mm_cvtsi64_si128(Load<int64_t>(from))));
  }

  TARE_INLINE static Chars LookUp(const int8_t* table, Chars codes) {
    return As<Chars>(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(Load<__m128i>(table)), As<__m256i>(codes)));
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

// A tile of this many rows takes three quarters of the registers, in every set.
inline constexpr uint8_t kTileRows = 6;

// x86 multiplies unsigned bytes by signed ones. Per row, the activations are the unsigned side. Per block they are
// symmetric, so the weights are, and `compensation` says how their offset is taken out.
constexpr ActivationLayout MixedSignLayout(WeightFormat format, Scaling scaling, Compensation compensation) {
  if (scaling == Scaling::kPerRow) return LayoutFor(format, scaling, ActivationCode::kUint8, kTileRows);
  ActivationLayout layout = LayoutFor(format, scaling, ActivationCode::kInt8, kTileRows);
  layout.compensation = compensation;
  layout.weight_offset = TraitsOf(format).half_range();
  return layout;
}

// What both VNNI sets share. `Isa` has vpdpbusd as AddByteProducts, and vpdpwssd as AddWordProducts.
template <class Isa, WeightFormat kFormat, Scaling kScaling>
struct VnniDot : Isa {
  using Ints = typename Isa::Ints;
  static constexpr FormatTraits kTraits = TraitsOf(kFormat);
  static constexpr ActivationLayout kActivations =
      MixedSignLayout(kFormat, kScaling, kTraits.has_factors() ? Compensation::kStart : Compensation::kCorrection);

  TARE_INLINE static void Step(Ints* sums, const std::byte* block, size_t step, const Ints* operands) {
    const Ints four = Ints{} + Load<int32_t>(block + 4 * step);
    TARE_UNROLL
    for (size_t v = 0; v < kPanelChannels / Isa::kLanes; ++v) {
      sums[v] = kScaling == Scaling::kPerRow ? Isa::AddByteProducts(sums[v], four, operands[v])
                                             : Isa::AddByteProducts(sums[v], operands[v], four);
    }
  }

  // A part's sum that fits 16 bits takes one instruction, where a wider one takes up to three.
  static constexpr bool kSumsFitWords = kTraits.factor_depth * kTraits.half_range() * 127 <= INT16_MAX;
  TARE_INLINE static Ints AsFactor(Ints numbers) { return kSumsFitWords ? numbers & 0xFFFF : numbers; }
  TARE_INLINE static Ints AddTimes(Ints whole, Ints sums, Ints factors) {
    return kSumsFitWords ? Isa::AddWordProducts(whole, sums, factors) : whole + sums * factors;
  }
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
