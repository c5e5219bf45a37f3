#include <arm_neon.h>

#include "backend/base/hash_kernels.h"

namespace tare {

void Sha256BlocksHardware(uint32_t* state, const std::byte* blocks, size_t count) {
  for (; count != 0; --count, blocks += 64) {
    uint32x4_t abcd = vld1q_u32(state);
    uint32x4_t efgh = vld1q_u32(state + 4);
    uint32x4_t w[4];  // the last 16 words of the schedule, as a ring
#pragma GCC unroll 16
    for (int i = 0; i < 16; ++i) {
      uint32x4_t& next = w[i % 4];
      if (i < 4) {
        next = vreinterpretq_u32_u8(vrev32q_u8(vld1q_u8(reinterpret_cast<const uint8_t*>(blocks) + 16 * i)));
      } else {
        next = vsha256su1q_u32(vsha256su0q_u32(next, w[(i + 1) % 4]), w[(i + 2) % 4], w[(i + 3) % 4]);
      }
      const uint32x4_t sums = vaddq_u32(next, vld1q_u32(kSha256RoundConstants + 4 * i));
      const uint32x4_t abcd_before = abcd;
      abcd = vsha256hq_u32(abcd, efgh, sums);
      efgh = vsha256h2q_u32(efgh, abcd_before, sums);
    }
    vst1q_u32(state, vaddq_u32(vld1q_u32(state), abcd));
    vst1q_u32(state + 4, vaddq_u32(vld1q_u32(state + 4), efgh));
  }
}

}  // namespace tare
