// 128-bit vectors, for both Arm sets.
#pragma once

#include <arm_neon.h>

#include "kernels/vector.h"

namespace tare::kernels {
namespace {

struct Neon : Lanes<4> {
  static constexpr size_t kRegisters = 32;
  using ShiftLanes = Uchars;

  TARE_INLINE static Floats MulAdd(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
  // In assembly, since compilers would broadcast the lane, and run out of registers.
  TARE_INLINE static void AddTimesLane(Floats& sum, Floats x, Floats factors, size_t lane) {
    if (lane == 0) asm volatile("fmla %0.4s, %1.4s, %2.s[0]" : "+w"(sum) : "w"(x), "w"(factors));
    if (lane == 1) asm volatile("fmla %0.4s, %1.4s, %2.s[1]" : "+w"(sum) : "w"(x), "w"(factors));
    if (lane == 2) asm volatile("fmla %0.4s, %1.4s, %2.s[2]" : "+w"(sum) : "w"(x), "w"(factors));
    if (lane == 3) asm volatile("fmla %0.4s, %1.4s, %2.s[3]" : "+w"(sum) : "w"(x), "w"(factors));
  }
  TARE_INLINE static Floats AtLeast(Floats x, Floats bound) { return vmaxnmq_f32(x, bound); }
  TARE_INLINE static Floats AtMost(Floats x, Floats bound) { return vminnmq_f32(x, bound); }
  TARE_INLINE static Floats Clamp(Floats x, Floats min, Floats max) { return vminq_f32(vmaxq_f32(x, min), max); }

  TARE_INLINE static Floats WidenBf16(uint16x4_t x) { return As<Floats>(vshll_n_u16(x, 16)); }
  TARE_INLINE static Floats WidenFp16(uint16x4_t x) { return vcvt_f32_f16(As<float16x4_t>(x)); }

  // Gives each lane one of the bytes of a scalar. Clang makes five instructions of the intrinsics for this.
  template <uint32_t... kByte>
  TARE_INLINE static Ints WidenInt8(auto bytes) {
    Ints on_top;
    asm("tbl %0.16b, {%1.16b}, %2.16b" : "=w"(on_top) : "w"(bytes), "w"(Uints{kByte << 24 ...}));
    return on_top >> 24;
  }

  TARE_INLINE static Floats LoadBf16(const std::byte* from) { return WidenBf16(Load<uint16x4_t>(from)); }
  TARE_INLINE static Floats LoadFp16(const std::byte* from) { return WidenFp16(Load<uint16x4_t>(from)); }
  TARE_INLINE static Ints LoadInt8(const std::byte* from) { return WidenInt8<0, 1, 2, 3>(Load<float>(from)); }
  TARE_INLINE static void StoreFp16(std::byte* to, Floats x) { Store(to, vcvt_f16_f32(x)); }

  TARE_INLINE static Chars LookUp(const int8_t* table, Chars codes) {
    return vqtbl1q_s8(Load<int8x16_t>(table), As<uint8x16_t>(codes));
  }

  TARE_INLINE static Chars LowBytes(const Ints* four) {
    const int16x8_t first = vuzp1q_s16(As<int16x8_t>(four[0]), As<int16x8_t>(four[1]));
    const int16x8_t second = vuzp1q_s16(As<int16x8_t>(four[2]), As<int16x8_t>(four[3]));
    return vuzp1q_s8(As<int8x16_t>(first), As<int8x16_t>(second));
  }
};

// A load that stays where it is written. Left alone, compilers hoist loads until registers spill, join them into pairs,
// which small cores take slowly, and replace a repeated one by a copy, which takes a vector pipe.
template <class T>
TARE_INLINE T LoadHere(const void* from) {
  typedef T Unaligned __attribute__((aligned(1), may_alias));
  return *static_cast<const volatile Unaligned*>(from);
}

// An `and` that stays where it is written, for the same reasons.
TARE_INLINE Neon::Chars LowNibblesHere(Neon::Chars bytes) {
  Neon::Chars nibbles;
  asm volatile("and %0.16b, %1.16b, %2.16b" : "=w"(nibbles) : "w"(bytes), "w"(Neon::Chars{} + 15));
  return nibbles;
}

}  // namespace
}  // namespace tare::kernels
