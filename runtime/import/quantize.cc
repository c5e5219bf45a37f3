#include "runtime/import/quantize.h"

#include <cmath>

#include "kernels/float16.h"
#include "kernels/vector.h"
#include "runtime/import/fitted_blocks.h"

namespace tare::importer {
namespace {

using kernels::As;
using kernels::Load;
using kernels::Max;
using kernels::Min;
using kernels::ReduceLanes;
using kernels::Store;
using Quad = kernels::Lanes<4>;

constexpr float kLargestWeight = 127 * 65504.0F;  // what an 8-bit block's fp16 scale can reach
constexpr float kLargestFittedWeight = 0x1p15F;   // within an fp16 offset
constexpr float kLeastScale = 0x1p-100F;          // XNNPACK refuses a scale of zero

template <typename Number>
Number Nearest(Number x) {
  return x + kernels::kRounder - kernels::kRounder;
}

float SumOf(Quad::Floats x) {
  return ReduceLanes(x, [](auto a, auto b) { return a + b; });
}

// One group of weights, to be rounded to the levels -8 to 7 of a positive bf16 scale.
class FourBitGroup {
 public:
  explicit FourBitGroup(const float* values) { std::memcpy(values_, values, sizeof(values_)); }

  // The scale that just reaches the extremes is seldom the best. A smaller one clips them and serves the rest better,
  // and any may happen to fit. Each candidate's levels are tried with the scale that suits them best.
  float BestScale() const {
    constexpr float kFactors[] = {1.0F, 0.96F, 0.92F, 0.88F, 0.84F, 0.79F, 0.73F, 1.04F, 1.09F, 1.15F};
    Quad::Floats reach = Quad::Splat(kLeastScale);
    for (const Quad::Floats x : values_) reach = Max(Max(x / 7, x / -8), reach);
    const float plain = ReduceLanes(reach, [](auto a, auto b) { return Max(a, b); });
    float best = plain, most_explained = 0;
    for (const float factor : kFactors) {
      const float inverse = 1 / (plain * factor);
      Quad::Floats products = {}, squares = {};
      for (const Quad::Floats x : values_) {
        const Quad::Floats levels = Levels(x * inverse);
        products += levels * x;
        squares += levels * levels;
      }
      const float fitted = SumOf(products) / Max(SumOf(squares), 1.0F);
      if (fitted * SumOf(products) <= most_explained) continue;
      most_explained = fitted * SumOf(products);
      best = fitted;
    }
    return As<float>((As<uint32_t>(best) + 0x8000) & 0xFFFF0000);
  }

  Distortion Write(float scale, std::byte* codes) const {
    Quad::Floats signal = {}, noise = {};
    for (const Quad::Floats x : values_) {
      const Quad::Floats levels = Levels(x / scale);
      signal += x * x;
      noise += (x - levels * scale) * (x - levels * scale);
      const Quad::Ints nibbles = __builtin_convertvector(levels, Quad::Ints) + 8;
      *codes++ = static_cast<std::byte>(nibbles[0] | nibbles[1] << 4);
      *codes++ = static_cast<std::byte>(nibbles[2] | nibbles[3] << 4);
    }
    return {SumOf(signal), SumOf(noise)};
  }

 private:
  static Quad::Floats Levels(Quad::Floats steps) { return Nearest(Min(Max(steps, Quad::Splat(-8)), Quad::Splat(7))); }

  Quad::Floats values_[kImportGroupSize / Quad::kLanes];
};

// By its bits, in which NaN is the greatest.
float LargestMagnitude(std::span<const float> values) {
  int32_t largest = 0;
  for (const float x : values) largest = Max(largest, As<int32_t>(x) & INT32_MAX);
  return As<float>(largest);
}

Distortion WriteBytes(std::span<const float> values, float scale, std::byte* codes) {
  float signal = 0, noise = 0;
  for (const float x : values) {
    const float level = scale == 0 ? 0 : Nearest(x / scale);
    signal += x * x;
    noise += (x - level * scale) * (x - level * scale);
    *codes++ = static_cast<std::byte>(static_cast<int>(level));
  }
  return {signal, noise};
}

}  // namespace

double Distortion::relative() const { return noise == 0 ? 0 : std::sqrt(noise / signal); }

uint32_t GroupSizeOf(DataType type) {
  if (!HasGroupScales(type)) return 0;
  return TraitsOf(*WeightFormatOf(type)).has_factors() ? kernels::kSuperblockDepth : kImportGroupSize;
}

uint64_t ScaleBytes(DataType type, uint64_t rows, uint64_t columns) {
  if (HasGroupScales(type)) return rows * columns / GroupSizeOf(type) * TraitsOf(*WeightFormatOf(type)).record_bytes();
  return HasChannelScales(type) ? rows * sizeof(float) : 0;
}

Result<Distortion> QuantizeRows(DataType type, std::span<const float> values, size_t columns, std::byte* codes,
                                std::byte* scales) {
  const float most = IsStoredInPlanes(*WeightFormatOf(type)) ? kLargestFittedWeight : kLargestWeight;
  if (const float largest = LargestMagnitude(values); !(largest <= most)) {
    return BadModel("holds the value ", largest, "; weights must be finite and at most ", most);
  }
  if (IsStoredInPlanes(*WeightFormatOf(type))) return FitBlocks(*WeightFormatOf(type), values, codes, scales);
  Distortion distortion;
  const size_t step = HasGroupScales(type) ? kImportGroupSize : columns;
  for (size_t i = 0; i < values.size() / step; ++i) {
    const std::span<const float> part = values.subspan(i * step, step);
    if (type == DataType::kQbint4) {
      const FourBitGroup group(part.data());
      const float scale = group.BestScale();
      Store(scales + i * sizeof(uint16_t), TruncateToBf16(scale));
      distortion += group.Write(scale, codes + i * step / 2);
    } else if (type == DataType::kQbint8) {
      const uint16_t scale = RoundUpToFp16(LargestMagnitude(part) / 127);
      Store(scales + i * sizeof(uint16_t), scale);
      distortion += WriteBytes(part, Fp16ToFloat(scale), codes + i * step);
    } else {
      const float scale = Max(LargestMagnitude(part) / 127, kLeastScale);
      Store(scales + i * sizeof(float), scale);
      distortion += WriteBytes(part, scale, codes + i * step);
    }
  }
  return distortion;
}

}  // namespace tare::importer
