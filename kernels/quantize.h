// Quantizes one row of activations to 8 bits. Per row, the values are those of XNNPACK's dynamic conversion, rounding
// for rounding.
#pragma once

#include "kernels/kernels.h"
#include "kernels/vector.h"

namespace tare::kernels {
namespace {

template <class Isa, ActivationLayout kLayout>
class RowQuantizer {
 public:
  static RowQuantization Quantize(const QuantizeArgs& args) {
    return args.type == FloatType::kFp32 ? QuantizeFrom<FloatType::kFp32>(args) : QuantizeFrom<FloatType::kFp16>(args);
  }

  static void Arrange(const QuantizeArgs& args) {
    const auto store = [](const std::byte* from, std::byte* to) {
      constexpr uint16_t kSignBits = kCodeOffset * 0x101;
      StoreBytes([from](size_t i) { return Load<typename Isa::Ushorts>(from + i * Isa::kBytes) ^ kSignBits; }, to);
    };
    const size_t rest = args.depth % kBlockDepth, stride = args.block_stride_bytes;
    const std::byte *from = args.row, *end = from + args.depth - rest;
    std::byte* to = args.first_block;
    for (; from != end; from += kBlockDepth, to += stride) store(from, to);
    if (rest == 0) return;
    std::byte tail[kBlockDepth] = {};
    std::memcpy(tail, from, rest);
    store(tail, to);
  }

 private:
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;

  static constexpr size_t kVectors = kBlockDepth / Isa::kLanes;
  static constexpr int32_t kCodeOffset = CodeOffset(kLayout.code);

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
    if constexpr (kLayout.scaling == Scaling::kPerBlock) {
      return QuantizeBlocks(args, blocks, load);
    } else {
      return QuantizeWhole<kType>(args, blocks, load);
    }
  }

  // A NaN or an infinity becomes its block's scale, and so reaches every output of the row.
  TARE_INLINE static RowQuantization QuantizeBlocks(const QuantizeArgs& args, size_t blocks, auto load) {
    for (size_t block = 0; block < blocks; ++block) {
      Ints magnitudes = {};  // As bits, in which NaN is the greatest.
      TARE_UNROLL
      for (size_t v = 0; v < kVectors; ++v) magnitudes = Max(As<Ints>(load(block, v)) & 0x7FFFFFFF, magnitudes);
      const auto largest = As<float>(Fold(magnitudes, [](auto a, auto b) { return Max(a, b); }));
      const float scale = largest / 127;
      const float multiplier = 127 / Max(largest, 0x1p-120F);

      Ints codes[kVectors], sums = {};
      TARE_UNROLL
      for (size_t v = 0; v < kVectors; ++v) {
        const Floats steps = Min(Max(load(block, v) * multiplier, Isa::Splat(-127)), Isa::Splat(127));
        codes[v] = As<Ints>(steps + kRounder) - As<int32_t>(kRounder);
        sums += codes[v];
        codes[v] &= 0xFF;
      }
      const int32_t surplus = kLayout.weight_offset * Fold(sums, [](auto a, auto b) { return a + b; });
      StoreBlock(codes, args.first_block + block * args.block_stride_bytes);
      Store(args.first_quantization + block * args.block_stride_bytes,
            BlockQuantization{.scale = scale, .correction = static_cast<float>(-surplus) * scale});
    }
    return {.scale = 1, .zero_point = 0};
  }

  template <FloatType kType>
  TARE_INLINE static RowQuantization QuantizeWhole(const QuantizeArgs& args, size_t blocks, auto load) {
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
    return Fold(lanes, pick);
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
    StoreBytes([codes](size_t i) { return Isa::LowBytes(codes + 4 * i); }, out);
  }

  // `codes(i)` gives the block's bytes, a register at a time.
  TARE_INLINE static void StoreBytes(auto codes, std::byte* out) {
    TARE_UNROLL
    for (size_t i = 0; i < kVectors / 4; ++i) {
      const auto bytes = As<typename Isa::Ushorts>(codes(i));
      if constexpr (kLayout.code == ActivationCode::kUint16) {
        Store(out + i * Isa::kBytes, bytes & 0xFF);
        Store(out + i * Isa::kBytes + kBlockDepth, bytes >> 8);
      } else if constexpr (kLayout.code == ActivationCode::kInt16) {
        Store(out + i * Isa::kBytes, As<typename Isa::Shorts>(bytes << 8) >> 8);
        Store(out + i * Isa::kBytes + kBlockDepth, As<typename Isa::Shorts>(bytes) >> 8);
      } else {
        Store(out + i * Isa::kBytes, bytes);
      }
    }
  }
};

template <class Isa>
void Requantize(const RequantizeArgs& given) {
  const RequantizeArgs args = given;
  const auto four_vectors = [offset = args.zero_point - As<int32_t>(kRounder)](const float* steps) {
    typename Isa::Ints codes[4];
    TARE_UNROLL
    for (size_t v = 0; v < 4; ++v) {
      codes[v] =
          (As<typename Isa::Ints>(Load<typename Isa::Floats>(steps + v * Isa::kLanes) + kRounder) + offset) & 0xFF;
    }
    return Isa::LowBytes(codes);
  };
  const size_t rest = args.columns % Isa::kBytes, whole = args.columns - rest;
  for (size_t row = 0; row < args.rows; ++row) {
    const float* steps = args.steps + row * args.columns;
    std::byte* output = args.output + row * args.output_step;
    for (size_t at = 0; at < whole; at += Isa::kBytes) Store(output + at, four_vectors(steps + at));
    if (rest == 0) continue;
    float tail[Isa::kBytes] = {};
    std::memcpy(tail, steps + whole, rest * sizeof(float));
    const auto codes = four_vectors(tail);
    std::memcpy(output + whole, &codes, rest);
  }
}

}  // namespace
}  // namespace tare::kernels
