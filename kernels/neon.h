// 128-bit vectors and the dot product instruction, for both Arm sets.
#pragma once

#include <arm_neon.h>

#include "kernels/layout.h"
#include "kernels/vector.h"

namespace tare::kernels {
namespace {

struct Neon : Lanes<4> {
  static constexpr size_t kRegisters = 32;

  TARE_INLINE static Floats MulAdd(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
  TARE_INLINE static Floats LoadBf16(const std::byte* from) {
    return As<Floats>(vshll_n_u16(Load<uint16x4_t>(from), 16));
  }
  TARE_INLINE static Floats LoadFp16(const std::byte* from) { return vcvt_f32_f16(Load<float16x4_t>(from)); }
  TARE_INLINE static void StoreFp16(std::byte* to, Floats x) { Store(to, vcvt_f16_f32(x)); }

  TARE_INLINE static Chars LowBytes(const Ints* four) {
    const int16x8_t first = vuzp1q_s16(As<int16x8_t>(four[0]), As<int16x8_t>(four[1]));
    const int16x8_t second = vuzp1q_s16(As<int16x8_t>(four[2]), As<int16x8_t>(four[3]));
    return vuzp1q_s8(As<int8x16_t>(first), As<int8x16_t>(second));
  }
};

// 16 sums, 4 operands and 4 registers of activations, each of which serves four steps.
template <Scaling kScaling>
struct NeonDot : Neon {
  static constexpr ActivationLayout kActivations = {ActivationCode::kInt8, 4, kScaling};

  TARE_INLINE static void Step(Ints* sums, const std::byte* block, size_t step, const Ints* operands) {
    const auto activations = Load<int8x16_t>(block + step / 4 * 16);
    TARE_UNROLL
    for (size_t v = 0; v < 4; ++v) sums[v] = DotByLane(sums[v], As<int8x16_t>(operands[v]), activations, step % 4);
  }

  // The intrinsic wants its lane as a literal.
  TARE_INLINE static Ints DotByLane(Ints sums, int8x16_t weights, int8x16_t activations, size_t lane) {
    switch (lane) {
      case 0:
        return vdotq_laneq_s32(sums, weights, activations, 0);
      case 1:
        return vdotq_laneq_s32(sums, weights, activations, 1);
      case 2:
        return vdotq_laneq_s32(sums, weights, activations, 2);
      default:
        return vdotq_laneq_s32(sums, weights, activations, 3);
    }
  }
};

}  // namespace
}  // namespace tare::kernels
