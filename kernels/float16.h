#pragma once

#include <bit>
#include <cstdint>

// Scalar conversions between fp32 and the 16-bit floats, for every layer.

namespace tare {

inline float Bf16ToFloat(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

inline uint16_t TruncateToBf16(float number) { return std::bit_cast<uint32_t>(number) >> 16; }

inline constexpr uint32_t kFp16BiasGap = (127 - 15) << 23;  // between the exponents of fp32 and fp16

// Has no branch, so that loops over it vectorize.
inline float Fp16ToFloat(uint16_t bits) {
  const uint32_t magnitude = bits & 0x7fff;
  const auto subnormal = std::bit_cast<uint32_t>(static_cast<float>(static_cast<int32_t>(magnitude)) * 0x1p-24F);
  const uint32_t normal = ((magnitude << 13) + kFp16BiasGap) | (magnitude >= 0x7c00 ? 0x7f800000 : 0);
  const uint32_t is_subnormal = magnitude < 0x0400 ? UINT32_MAX : 0;
  return std::bit_cast<float>((subnormal & is_subnormal) | (normal & ~is_subnormal) | (bits & 0x8000U) << 16);
}

// These two round to nearest even.
inline uint16_t RoundToBf16(float number) {
  const auto bits = std::bit_cast<uint32_t>(number);
  return (bits & 0x7fffffff) > 0x7f800000 ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

inline uint16_t RoundToFp16(float number) {
  const uint32_t sign = std::bit_cast<uint32_t>(number) >> 16 & 0x8000;
  const uint32_t bits = std::bit_cast<uint32_t>(number) & 0x7fffffff;
  const auto magnitude = std::bit_cast<float>(bits);
  // Next to 0.5, fp32 has the spacing of fp16's subnormals, so the addition does the rounding.
  if (magnitude < 0x1p-14F) return sign | (std::bit_cast<uint32_t>(magnitude + 0.5F) - std::bit_cast<uint32_t>(0.5F));
  if (magnitude < 65520) return sign | (bits - kFp16BiasGap + 0xfff + (bits >> 13 & 1)) >> 13;
  return sign | (bits > 0x7f800000 ? 0x7e00 : 0x7c00);
}

// The least fp16 that is not below `number`, which is from 0 to 65504.
inline uint16_t RoundUpToFp16(float number) {
  const auto bits = std::bit_cast<uint32_t>(number);
  const uint16_t below = number < 0x1p-14F ? static_cast<uint16_t>(number * 0x1p24F) : (bits - kFp16BiasGap) >> 13;
  return below + (Fp16ToFloat(below) < number ? 1 : 0);
}

}  // namespace tare
