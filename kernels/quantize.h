// Quantizes one row of activations to 8 bits. Per row, the values are those of XNNPACK's dynamic conversion, rounding
// for rounding.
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

  static void Arrange(const QuantizeArgs& args) {
    const TileRow row(args);
    const auto store = [&](const std::byte* from, size_t block) {
      constexpr uint16_t kSignBits = kCodeOffset * 0x101;
      row.StoreBytes(block,
                     [from](size_t i) { return Load<typename Isa::Ushorts>(from + i * Isa::kBytes) ^ kSignBits; });
    };
    const size_t rest = args.depth % kBlockDepth, whole_blocks = args.depth / kBlockDepth;
    const std::byte* from = args.row;
    for (size_t block = 0; block < whole_blocks; ++block, from += kBlockDepth) store(from, block);
    if (rest == 0) return;
    std::byte tail[kBlockDepth] = {};
    std::memcpy(tail, from, rest);
    store(tail, whole_blocks);
  }

 private:
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;

  static constexpr size_t kVectors = kBlockDepth / Isa::kLanes;
  static constexpr int32_t kCodeOffset = CodeOffset(kCode);
  static constexpr bool kPaired = kCode == ActivationCode::kPairedInt8;

  // One row's places in its tile.
  class TileRow {
   public:
    explicit TileRow(const QuantizeArgs& args)
        : layout_(args.layout),
          rows_(layout_.PaddedRows(args.height)),
          stride_(rows_ * layout_.block_bytes()),
          codes_(args.tile + args.index * (kPaired ? kPairedRunBytes : BlockBytes(kCode))),
          fields_(args.tile + layout_.FieldOffset(rows_, 0, args.index)) {}

    TARE_INLINE void StoreCodes(size_t block, const Ints* codes) const {
      StoreBytes(block, [codes](size_t i) { return Isa::LowBytes(codes + 4 * i); });
    }

    // `codes(i)` gives the block's bytes, a register at a time.
    TARE_INLINE void StoreBytes(size_t block, auto codes) const {
      std::byte* out = codes_ + block * stride_;
      TARE_UNROLL
      for (size_t i = 0; i < kVectors / 4; ++i) {
        const auto bytes = As<typename Isa::Ushorts>(codes(i));
        if constexpr (kPaired) {
          const auto runs = As<typename VectorOf<uint64_t, Isa::kBytes>::Type>(bytes);
          Store<uint64_t>(out + 2 * i * rows_ * kPairedRunBytes, runs[0]);
          Store<uint64_t>(out + (2 * i + 1) * rows_ * kPairedRunBytes, runs[1]);
        } else if constexpr (kCode == ActivationCode::kUint16) {
          Store(out + i * Isa::kBytes, bytes & 0xFF);
          Store(out + i * Isa::kBytes + kBlockDepth, bytes >> 8);
        } else if constexpr (kCode == ActivationCode::kInt16) {
          Store(out + i * Isa::kBytes, As<typename Isa::Shorts>(bytes << 8) >> 8);
          Store(out + i * Isa::kBytes + kBlockDepth, As<typename Isa::Shorts>(bytes) >> 8);
        } else {
          Store(out + i * Isa::kBytes, bytes);
        }
      }
    }

    TARE_INLINE void StoreScale(size_t block, float scale) const { StoreField(block, layout_.scale_field(), scale); }

    // The lanes of `sums` add up a part's codes, each those of its own position among four.
    TARE_INLINE void StorePart(size_t block, size_t part, Ints sums, float scale) const {
      const auto four = ReduceToFour(sums, [](auto a, auto b) { return a + b; });
      const auto pairs = four + __builtin_shufflevector(four, four, 1, 0, 3, 2);
      const int32_t sum = pairs[0] + pairs[2], offset = layout_.weight_offset;
      if (layout_.has_sums) StoreField(block, layout_.first_sum_field() + part, static_cast<float>(sum) * scale);
      switch (layout_.compensation) {
        case Compensation::kNone:
          return;
        case Compensation::kCorrection:
          return StoreField(block, part, static_cast<float>(-offset * sum) * scale);
        case Compensation::kStart:
          return StoreField(block, part, -offset * sum);
        case Compensation::kHalfStarts:
          return StoreField(
              block, part, static_cast<uint16_t>(-offset * pairs[0]) | static_cast<uint32_t>(-offset * pairs[2]) << 16);
        case Compensation::kFloatStart:
          return StoreField(block, part, kFloatZero - offset * sum);
      }
    }

   private:
    TARE_INLINE void StoreField(size_t block, size_t field, auto value) const {
      const size_t bytes = kPaired ? layout_.field_bytes() : sizeof(value);
      std::byte* to = fields_ + block * stride_ + field * rows_ * bytes;
      if constexpr (kPaired) {
        const std::array twice = {value, value};
        Store(to, twice);
        Store(to + bytes - sizeof(twice), twice);
      } else {
        Store(to, value);
      }
    }

    const ActivationLayout layout_;
    const size_t rows_, stride_;
    std::byte *const codes_, *const fields_;
  };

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
    if (args.layout.scale_depth == 0) return QuantizeWhole<kType>(args, blocks, load);
    if (args.layout.scale_depth == kBlockDepth) return QuantizeBlocks<1>(args, blocks, load);
    return QuantizeBlocks<kSuperblockDepth / kBlockDepth>(args, blocks, load);
  }

  // A NaN or an infinity becomes its block's scale, and so reaches every output of the row.
  template <size_t kScaleBlocks>
  TARE_INLINE static RowQuantization QuantizeBlocks(const QuantizeArgs& args, size_t blocks, auto load) {
    const TileRow row(args);
    for (size_t first = 0; first < blocks; first += kScaleBlocks) {
      Ints magnitudes = {};  // As bits, in which NaN is the greatest.
      TARE_KEEP_LOOP
      for (size_t block = first; block < first + kScaleBlocks; ++block) {
        TARE_UNROLL
        for (size_t v = 0; v < kVectors; ++v) magnitudes = Max(As<Ints>(load(block, v)) & 0x7FFFFFFF, magnitudes);
      }
      const auto largest = As<float>(ReduceLanes(magnitudes, [](auto a, auto b) { return Max(a, b); }));
      const float scale = largest / 127;
      const float multiplier = 127 / Max(largest, 0x1p-120F);
      row.StoreScale(first, scale);

      TARE_KEEP_LOOP
      for (size_t block = first; block < first + kScaleBlocks; ++block) {
        Ints codes[kVectors], halves[2] = {};
        TARE_UNROLL
        for (size_t v = 0; v < kVectors; ++v) {
          const Floats steps =
              Isa::AtMost(Isa::AtLeast(load(block, v) * multiplier, Isa::Splat(-127)), Isa::Splat(127));
          codes[v] = As<Ints>(steps + kRounder) - As<int32_t>(kRounder);
          halves[2 * v / kVectors] += codes[v];
          codes[v] &= 0xFF;
        }
        row.StoreCodes(block, codes);
        const bool has_two_parts = kScaleBlocks > 1 && args.layout.part_depth < kBlockDepth;
        row.StorePart(block, 0, has_two_parts ? halves[0] : halves[0] + halves[1], scale);
        if (has_two_parts) row.StorePart(block, 1, halves[1], scale);
      }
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
        lows[v] = Isa::AtMost(x, lows[v]);
        highs[v] = Isa::AtLeast(x, highs[v]);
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
    const TileRow row(args);
    // Only paired rows have fields without a scale for each block.
    const size_t part_blocks =
        kPaired && args.layout.compensation != Compensation::kNone ? args.layout.part_depth / kBlockDepth : blocks;
    for (size_t first = 0; first < blocks; first += part_blocks) {
      Ints sums = {};
      for (size_t block = first; block < Min(blocks, first + part_blocks); ++block) {
        Ints codes[kVectors];
        TARE_UNROLL
        for (size_t v = 0; v < kVectors; ++v) {
          const Floats steps = Isa::AtMost(Isa::AtLeast(load(block, v) * multiplier, least), most);
          codes[v] = As<Ints>(steps + kRounder) + offset;
          sums += codes[v];
        }
        row.StoreCodes(block, codes);
      }
      if constexpr (kPaired) row.StorePart(first, 0, sums, scale);
    }
    // A scale of 0 makes a row of zeros give exactly the bias, with no residue from taking out its zero point.
    return {.scale = low == high ? 0.0F : scale, .zero_point = zero_point + kCodeOffset};
  }

  template <class Pick>
  TARE_INLINE static float Reduce(const Floats* vectors, Pick pick) {
    Floats lanes = vectors[0];
    TARE_UNROLL
    for (size_t v = 1; v < kVectors; ++v) lanes = pick(lanes, vectors[v]);
    return ReduceLanes(lanes, pick);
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
