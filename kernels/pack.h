// Packs one panel of a format whose codes are stored in order, into kLineOrder: a transposition of 32-bit words, with
// each channel's sum taken on the way.
#pragma once

#include "kernels/kernels.h"
#include "kernels/vector.h"

namespace tare::kernels {
namespace {

template <class Isa, WeightFormat kFormat>
class PanelPacker {
 public:
  static void Pack(const WeightShape& shape, const WeightSource& source, size_t panel, std::byte* packed) {
    PanelPacker(shape, source, panel).Write(packed);
  }

 private:
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;
  using Uints = typename Isa::Uints;
  using Quad = VectorOf<uint32_t, 16>::Type;

  static constexpr size_t kVectors = kPanelChannels / Isa::kLanes;
  static constexpr bool kNibbles = WeightBits(kFormat) == 4;
  // A slab is 16 bytes of each source row, and becomes four lines.
  static constexpr size_t kSlabRowBytes = sizeof(Quad);
  static constexpr size_t kSlabBytes = kSlabRowBytes * kPanelChannels;
  static constexpr size_t kSlabDepth = kSlabRowBytes * 8 / WeightBits(kFormat);
  static constexpr size_t kStagedSlabs = 4;
  static constexpr size_t kScaleBytes = RecordsBytes(kFormat);

  PanelPacker(const WeightShape& shape, const WeightSource& source, size_t panel)
      : shape_(shape),
        source_(source),
        first_channel_(panel * kPanelChannels),
        channels_(Min(kPanelChannels, shape.channels - first_channel_)),
        row_bytes_(shape.source_row_bytes()),
        rows_(static_cast<const std::byte*>(source.weights) + first_channel_ * row_bytes_),
        source_zero_(kNibbles && source.zero_point == 8 ? 0x88 : 0) {}

  void Write(std::byte* packed) {
    PanelHeader header = {};
    CopyPerChannel(source_.bias, header.bias);
    std::byte* out = packed + HeaderBytes(kFormat);
    if constexpr (HasGroups(kFormat)) {
      const size_t groups = shape_.groups();
      const size_t slabs = shape_.group_size / kSlabDepth;
      Floats scaled_sums[kVectors] = {};
      for (size_t group = 0; group < groups; ++group) {
        const std::byte* scales = out;
        Ints sums[kVectors] = {};
        out = WriteScales(group, groups, out);
        out = WriteSlabs(group * slabs, slabs, out, sums);
        for (size_t v = 0; kFormat == WeightFormat::kQb4 && v < kVectors; ++v) {
          scaled_sums[v] += Isa::ToFloats(sums[v]) * Isa::LoadBf16(scales + v * Isa::kLanes * sizeof(uint16_t));
        }
      }
      std::memcpy(header.scaled_sum, scaled_sums, sizeof(scaled_sums));
    } else {
      Ints sums[kVectors] = {};
      out = WriteSlabs(0, shape_.blocks() * kBlockDepth / kSlabDepth, out, sums);
      std::memcpy(header.sum, sums, sizeof(sums));
      CopyPerChannel(source_.scales, header.scale);
    }
    std::memcpy(packed, &header, HeaderBytes(kFormat));
    std::memset(out, 0, packed + shape_.panel_bytes() - out);
  }

  void CopyPerChannel(const void* from, float* to) const {
    if (from == nullptr) return;
    std::memcpy(to, static_cast<const std::byte*>(from) + first_channel_ * sizeof(float), channels_ * sizeof(float));
  }

  TARE_INLINE std::byte* WriteScales(size_t group, size_t groups, std::byte* out) const {
    const auto* scales = static_cast<const std::byte*>(source_.scales) + (first_channel_ * groups + group) * 2;
    __builtin_prefetch(scales + kScaleBytes * groups + (kScaleBytes - 2) * group);  // The next panel's.
    TARE_UNROLL
    for (size_t c = 0; c < kPanelChannels; ++c) {
      Store<uint16_t>(out + 2 * c, c < channels_ ? Load<uint16_t>(scales + 2 * c * groups) : 0);
    }
    return out + kScaleBytes;
  }

  // Slabs must be asked for in order.
  TARE_INLINE std::byte* WriteSlabs(size_t first, size_t count, std::byte* out, Ints* sums) {
    for (size_t slab = first; slab < first + count; ++slab, out += kSlabBytes) {
      // Sixteen short streams defeat the hardware's prefetcher, so fetch the next panel's rows as one long one.
      const std::byte* ahead = rows_ + kPanelChannels * row_bytes_ + slab * kSlabBytes;
      for (size_t at = 0; at < kSlabBytes; at += kLineBytes)
        __builtin_prefetch(ahead + at, /*write=*/0, /*locality=*/2);

      if (slab % kStagedSlabs == 0) Stage(slab);
      WriteSlab(slab % kStagedSlabs * kSlabRowBytes, out, sums);
    }
    return out;
  }

  // Copies the next slabs, with zero weights where the source has none. Rows are often a power of two apart, and read
  // in place they would push each other out of the cache between one slab and the next.
  void Stage(size_t slab) {
    const std::byte* from = rows_ + slab * kSlabRowBytes;
    const size_t bits = Min(kStagedSlabs * kSlabDepth, shape_.depth - slab * kSlabDepth) * WeightBits(kFormat);
    if (channels_ == kPanelChannels && bits == 8 * sizeof(staged_[0])) {
      for (size_t c = 0; c < kPanelChannels; ++c) {
        for (size_t at = 0; at < sizeof(staged_[0]); at += Isa::kBytes)
          Store(staged_[c] + at, Load<Uints>(from + c * row_bytes_ + at));
      }
      return;
    }
    std::memset(staged_, source_zero_, sizeof(staged_));
    for (size_t c = 0; c < channels_; ++c, from += row_bytes_) {
      std::byte* to = staged_[c];
      std::memcpy(to, from, bits / 8);
      if (bits % 8 != 0) to[bits / 8] = (to[bits / 8] & std::byte{0xF0}) | (from[bits / 8] & std::byte{0x0F});
    }
  }

  TARE_INLINE void WriteSlab(size_t offset, std::byte* out, Ints* sums) const {
    TARE_UNROLL
    for (size_t v = 0; v < kVectors; ++v) {
      Uints lines[4];
      LoadTransposed(v * Isa::kLanes, offset, lines);
      Uints fields = {};  // Sums of weights made unsigned, in two 16-bit fields.
      TARE_UNROLL
      for (size_t i = 0; i < 4; ++i) {
        if constexpr (kNibbles) {
          lines[i] = SplitNibbles(lines[i] ^ (0x88888888 ^ source_zero_ * 0x01010101U));
          fields += AddBytePairs((lines[i] & 0x0F0F0F0F) + (lines[i] >> 4 & 0x0F0F0F0F));
        } else {
          fields += AddBytePairs(lines[i] ^ 0x80808080);
        }
        Store(out + i * kLineBytes + v * Isa::kBytes, lines[i]);
      }
      constexpr int32_t kOffsets = kSlabDepth * (kNibbles ? 8 : 128);
      sums[v] += As<Ints>((fields & 0xFFFF) + (fields >> 16)) - kOffsets;
    }
  }

  TARE_INLINE static Uints AddBytePairs(Uints x) { return (x & 0x00FF00FF) + (x >> 8 & 0x00FF00FF); }

  // Reorders each word's nibbles from 01234567 to 04152637, by two exchanges.
  TARE_INLINE static Uints SplitNibbles(Uints x) {
    const Uints bytes = (x ^ x >> 8) & 0x0000FF00;
    x ^= bytes | bytes << 8;
    const Uints nibbles = (x ^ x >> 4) & 0x00F000F0;
    return x ^ (nibbles | nibbles << 4);
  }

  // Lane c of lines[i] becomes word i of row c. No shuffle crosses 128 bits.
  TARE_INLINE void LoadTransposed(size_t first_row, size_t offset, Uints* lines) const {
    TARE_UNROLL
    for (size_t i = 0; i < 4; ++i) {
      if constexpr (Isa::kLanes == 4) {
        lines[i] = Load<Quad>(staged_[first_row + i] + offset);
      } else {
        lines[i] = Isa::LoadHalves(staged_[first_row + i] + offset, staged_[first_row + i + 4] + offset);
      }
    }
    TARE_UNROLL
    for (int round = 0; round < 2; ++round) {
      const Uints a = lines[0], b = lines[1], c = lines[2], d = lines[3];
      lines[0] = Zip<0>(a, c);
      lines[1] = Zip<2>(a, c);
      lines[2] = Zip<0>(b, d);
      lines[3] = Zip<2>(b, d);
    }
  }

  template <int kAt>
  TARE_INLINE static Uints Zip(Uints a, Uints b) {
    if constexpr (Isa::kLanes == 4) {
      return __builtin_shufflevector(a, b, kAt, kAt + 4, kAt + 1, kAt + 5);
    } else {
      return __builtin_shufflevector(a, b, kAt, kAt + 8, kAt + 1, kAt + 9, kAt + 4, kAt + 12, kAt + 5, kAt + 13);
    }
  }

  const WeightShape shape_;
  const WeightSource source_;
  const size_t first_channel_;
  const size_t channels_;
  const size_t row_bytes_;
  const std::byte* const rows_;
  const uint8_t source_zero_;  // A source byte of zero weights.
  alignas(kLineBytes) std::byte staged_[kPanelChannels][kStagedSlabs * kSlabRowBytes];
};

}  // namespace
}  // namespace tare::kernels
