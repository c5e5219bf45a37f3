// Quantizes one row of activations to the same 8-bit values as XNNPACK's dynamic conversion, rounding for rounding.
#pragma once

#include "kernels/kernels.h"
#include "kernels/vector.h"

namespace tare::kernels {
namespace {

template <class Isa, ActivationCode kCode>
class RowQuantizer {
 public:
  static RowQuantization Quantize(const QuantizeArgs& args) {
    return args.type == FloatType::kFp32 ? QuantizeFrom<FloatType::kFp32>(args) : QuantizeFrom<FloatType::kFp16>(args);
  }

 private:
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;

  static constexpr size_t kVectors = kBlockDepth / Isa::kLanes;
  static constexpr int32_t kCodeOffset = kCode == ActivationCode::kInt8 ? 0 : 128;
  // Adding this rounds a small float to the nearest even integer, and leaves that integer in the low bits.
  static constexpr float kRounder = 0x1.8p23F;

  template <FloatType kType>
  static RowQuantization QuantizeFrom(const QuantizeArgs args) {
    constexpr size_t kSourceBytes = kBlockDepth * ElementBytes(kType);
    // Zeros pad the last block. They cannot widen the range, which includes zero anyway.
    const size_t whole_blocks = args.depth / kBlockDepth;
    const size_t blocks = DivideRoundingUp(args.depth, kBlockDepth);
    std::byte tail[kSourceBytes] = {};
    if (blocks != whole_blocks) {
      std::memcpy(tail, args.row + whole_blocks * kSourceBytes, args.depth % kBlockDepth * ElementBytes(kType));
    }
    const auto load = [&](size_t block, size_t v) {
      const std::byte* from = block < whole_blocks ? args.row + block * kSourceBytes : tail;
      from += v * Isa::kLanes * ElementBytes(kType);
      return kType == FloatType::kFp32 ? Load<Floats>(from) : Isa::LoadFp16(from);
    };

    Floats lows[kVectors] = {}, highs[kVectors] = {};
    for (size_t block = 0; block < blocks; ++block) {
      TARE_UNROLL
      for (size_t v = 0; v < kVectors; ++v) {
        const Floats x = load(block, v);
        lows[v] = Min(x, lows[v]);
        highs[v] = Max(x, highs[v]);
      }
    }
    const float low = Reduce(lows, [](auto a, auto b) { return Min(a, b); });
    const float high = Reduce(highs, [](auto a, auto b) { return Max(a, b); });

    const float steps_per_unit = low == high ? 1.0F : 255.0F / (high - low);
    const float scale = 1.0F / steps_per_unit;
    const int32_t zero_point = ZeroPoint(low * steps_per_unit, high * steps_per_unit);
    const float multiplier = kType == FloatType::kFp32 ? 1.0F / scale : RoundToFp16(steps_per_unit);

    const Floats least = Isa::Splat(static_cast<float>(-128 - zero_point));
    const Floats most = Isa::Splat(static_cast<float>(127 - zero_point));
    const int32_t offset = zero_point + kCodeOffset - As<int32_t>(kRounder);
    for (size_t block = 0; block < blocks; ++block) {
      Ints codes[kVectors];
      TARE_UNROLL
      for (size_t v = 0; v < kVectors; ++v) {
        codes[v] = As<Ints>(Min(Max(load(block, v) * multiplier, least), most) + kRounder) + offset;
      }
      StoreBlock(codes, args.first_block + block * args.block_stride_bytes);
    }
    // A scale of 0 makes a row of zeros give exactly the bias, with no residue from taking out its zero point.
    return {.scale = low == high ? 0.0F : scale, .zero_point = zero_point + kCodeOffset};
  }

  template <class Pick>
  TARE_INLINE static float Reduce(const Floats* vectors, Pick pick) {
    Floats lanes = vectors[0];
    TARE_UNROLL
    for (size_t v = 1; v < kVectors; ++v) lanes = pick(lanes, vectors[v]);
    float result = lanes[0];
    TARE_UNROLL
    for (size_t i = 1; i < Isa::kLanes; ++i) result = pick(result, float{lanes[i]});
    return result;
  }

  // From the row's range, measured in steps. An infinite range makes these NaN, which the clamp absorbs.
  static int32_t ZeroPoint(float low, float high) {
    const float ideal = (-128.0F + low) + (127.0F + high) > 0 ? -128.0F - low : 127.0F - high;
    return As<int32_t>(Min(Max(ideal, -128.0F), 127.0F) + kRounder) - As<int32_t>(kRounder);
  }

  // A row that spans less than 0.004 has a multiplier beyond fp16. XNNPACK then multiplies by infinity and loses the
  // row; this keeps the fp32 multiplier.
  static float RoundToFp16(float multiplier) {
    std::byte halves[Isa::kLanes * sizeof(uint16_t)];
    Isa::StoreFp16(halves, Isa::Splat(multiplier));
    const float rounded = Isa::LoadFp16(halves)[0];
    return rounded <= 65504.0F ? rounded : multiplier;
  }

  TARE_INLINE static void StoreBlock(const Ints* codes, std::byte* out) {
    TARE_UNROLL
    for (size_t i = 0; i < kVectors / 4; ++i) {
      const auto bytes = As<typename Isa::Ushorts>(Isa::LowBytes(codes + 4 * i));
      if constexpr (kCode == ActivationCode::kUint16) {
        Store(out + i * Isa::kBytes, bytes & 0xFF);
        Store(out + i * Isa::kBytes + kBlockDepth, bytes >> 8);
      } else {
        Store(out + i * Isa::kBytes, bytes);
      }
    }
  }
};

}  // namespace
}  // namespace tare::kernels
