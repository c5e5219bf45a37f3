// The bytes that packers, quantizers and matmul kernels agree on. docs/kernels.md draws them.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>

#include "kernels/formats.h"

namespace tare::kernels {

inline constexpr size_t kPanelChannels = 16;  // Output channels packed and computed together.
inline constexpr size_t kLineBytes = 64;      // Four bytes of each channel of a panel.

// A row's sum is at most 255 * 128 * depth in magnitude, which must fit 32 bits.
inline constexpr size_t kMaxDepth = 65536;

constexpr size_t DivideRoundingUp(size_t n, size_t d) { return (n + d - 1) / d; }

// A panel is this header, then its blocks in order of depth, then zeros up to a whole line. With groups, each group's
// blocks follow the records of its 16 channels, in which each field has those of the other channels beside it.
// Weights past the last channel or the depth are zero.
struct PanelHeader {
  float bias[kPanelChannels];
  // Each channel's weights added up, to take the activations' zero point out in one step.
  union {
    int32_t sum[kPanelChannels];
    float scaled_sum[kPanelChannels];  // For kQb4. Zero for the other formats with groups.
  };
  float scale[kPanelChannels];  // Left out with groups.
};

constexpr size_t HeaderBytes(WeightFormat format) {
  return HasGroups(format) ? offsetof(PanelHeader, scale) : sizeof(PanelHeader);
}
constexpr size_t RecordsBytes(WeightFormat format) {
  return HasGroups(format) ? kPanelChannels * TraitsOf(format).record_bytes() : 0;
}

// A block is the low plane of a panel's next 32 input channels, then the high one. Its codes come in operands, each
// what one instruction multiplies: `channels` output channels, with `depth` codes of each. An operand is also a
// plane's run. 8-bit codes are in two's complement.
struct CodeOrder {
  const char* id;  // Names the packed layout in persistent cache keys. Change it whenever a packed byte would change.
  size_t channels, depth;

  constexpr size_t operand_bytes() const { return channels * depth; }
  constexpr size_t steps() const { return kBlockDepth / depth; }

  // Operands narrower than a panel come in pairs of neighbouring channels, called columns. A block holds all the steps
  // of its first column, then those of the next.
  constexpr bool has_columns() const { return channels < kPanelChannels; }
  constexpr size_t Operand(size_t channel, size_t step) const {
    return has_columns() ? (channel / (2 * channels) * steps() + step) * 2 + channel / channels % 2 : step;
  }
  constexpr size_t Index(size_t channel, size_t k) const {
    return Operand(channel, k / depth) * operand_bytes() + channel % channels * depth + k % depth;
  }

  // In columns a byte holds two channels' nibbles. The high one is in two's complement, so that the byte can be
  // multiplied as it is.
  constexpr bool HasSignedHighNibbles(WeightFormat format) const {
    return has_columns() && TraitsOf(format).level_bits() == 4;
  }
};
inline constexpr CodeOrder kLineOrder = {"panel16x4.1", kPanelChannels, 4};
inline constexpr CodeOrder kSdotOrder = {"columns4x4.1", 4, 4};
inline constexpr CodeOrder kSmmlaOrder = {"columns2x8.1", 2, 8};

constexpr size_t BlockBytes(WeightFormat format) { return kPanelChannels * kBlockDepth * WeightBits(format) / 8; }

struct WeightShape {
  WeightFormat format = WeightFormat::kQb4;
  size_t channels = 0;    // N, at least 1.
  size_t depth = 0;       // K, from 1 to kMaxDepth.
  size_t group_size = 0;  // With groups: a multiple of kBlockDepth that divides the depth. Otherwise ignored.

  constexpr bool CanBePacked() const {
    if (channels == 0 || depth == 0 || depth > kMaxDepth) return false;
    if (!HasGroups(format)) return true;
    if (TraitsOf(format).has_factors() && group_size != kSuperblockDepth) return false;
    return group_size != 0 && group_size % kBlockDepth == 0 && depth % group_size == 0;
  }

  constexpr size_t panels() const { return DivideRoundingUp(channels, kPanelChannels); }
  constexpr size_t blocks() const { return DivideRoundingUp(depth, kBlockDepth); }
  constexpr size_t groups() const { return HasGroups(format) ? depth / group_size : 0; }
  constexpr size_t source_row_bytes() const { return DivideRoundingUp(depth * WeightBits(format), 8); }
  // Just the channels whose weights take that many bytes in a source.
  constexpr WeightShape WithRowsIn(size_t bytes) const {
    return {format, bytes / source_row_bytes(), depth, group_size};
  }
  constexpr size_t panel_bytes() const {
    const size_t used = HeaderBytes(format) + groups() * RecordsBytes(format) + blocks() * BlockBytes(format);
    return DivideRoundingUp(used, kLineBytes) * kLineBytes;
  }
};

// How a quantized activation q, from -128 to 127, is stored.
enum class ActivationCode : uint8_t {
  kInt8,        // q.
  kUint8,       // q + 128.
  kPairedInt8,  // q. A tile's rows are interleaved in runs of 8 codes, and padded to an even count.
  kUint16,      // q + 128, with the even positions of a block before the odd ones.
  kInt16,       // q, in the same order.
};
inline constexpr size_t kPairedRunBytes = 8;

constexpr int32_t CodeOffset(ActivationCode code) {
  return code == ActivationCode::kUint8 || code == ActivationCode::kUint16 ? 128 : 0;
}
constexpr size_t BlockBytes(ActivationCode code) { return kBlockDepth * (code >= ActivationCode::kUint16 ? 2 : 1); }

// What shares a scale among activations.
enum class Scaling : uint8_t {
  kPerRow,    // With a zero point, as in XNNPACK.
  kPerBlock,  // Symmetric. An outlier then coarsens only its own block; for formats with factors, its superblock.
};

// Some kernels add `weight_offset` to the weights, to make them unsigned. Each dot product is then too large by
// weight_offset * sum(activations), so the quantizer stores a compensation in the tile, in one of these forms.
enum class Compensation : uint8_t {
  kNone,
  kCorrection,  // A float, to add to the sum once that has the activations' scale.
  kStart,       // An integer for the sum to start at.
  kHalfStarts,  // Two of 16 bits, for the first two of each four products and for the last two.
  kFloatStart,  // A start that has kFloatZero added.
};

// The bits of the float 1.5 * 2^23. Adding an integer n of up to 2^22 to them gives the bits of that float plus n. So a
// sum that starts here converts to a float by one subtraction, in half the time of Arm's conversion instruction.
inline constexpr int32_t kFloatZero = 0x4B400000;

// Quantized rows are cut into tiles of `tile_rows`, of which the last may be shorter. A tile holds the first block of
// each of its rows, then the second of each, and so on, so that a kernel reads it as one stream.
//
// Each such run of blocks is followed by its fields, one field of all the rows at a time: for each part of the block
// its compensation, then for each its sum, then the scale. A field is four bytes, once or several times over.
struct ActivationLayout {
  ActivationCode code = ActivationCode::kInt8;
  uint8_t tile_rows = 1;
  uint16_t scale_depth = 0;  // Activations that share a scale. 0 for the whole row.
  // Activations that share a compensation and a sum. A part of several blocks has them in its first.
  uint32_t part_depth = kBlockDepth;
  Compensation compensation = Compensation::kNone;
  int16_t weight_offset = 0;
  uint8_t field_copies = 1;  // On Arm, one for each of a row's lanes in a sum: a load is cheaper than a broadcast.
  bool has_sums = false;     // Of a part's activations, as floats: what the weights' offsets are multiplied by.

  constexpr bool is_paired() const { return code == ActivationCode::kPairedInt8; }
  constexpr size_t PaddedRows(size_t rows) const { return is_paired() ? rows + rows % 2 : rows; }

  constexpr size_t block_parts() const { return DivideRoundingUp(kBlockDepth, part_depth); }
  constexpr size_t first_sum_field() const { return compensation == Compensation::kNone ? 0 : block_parts(); }
  constexpr size_t scale_field() const { return first_sum_field() + (has_sums ? block_parts() : 0); }
  constexpr size_t field_bytes() const { return field_copies * sizeof(float); }

  // What one block of one row takes in a tile.
  constexpr size_t block_bytes() const {
    return BlockBytes(code) + (scale_field() + (scale_depth != 0 ? 1 : 0)) * field_bytes();
  }
  // From the start of a run of blocks, in a tile of `rows` rows.
  constexpr size_t FieldOffset(size_t rows, size_t field, size_t row) const {
    return PaddedRows(rows) * (BlockBytes(code) + field * field_bytes()) + row * field_bytes();
  }

  // NOLINTNEXTLINE(modernize-use-nullptr)
  friend auto operator<=>(const ActivationLayout&, const ActivationLayout&) = default;
};

// What a format needs of any kernel's activations.
constexpr ActivationLayout LayoutFor(WeightFormat format, Scaling scaling, ActivationCode code, uint8_t tile_rows) {
  const FormatTraits& traits = TraitsOf(format);
  const size_t scale_depth = traits.has_factors() ? kSuperblockDepth : kBlockDepth;
  return {.code = code,
          .tile_rows = tile_rows,
          .scale_depth = static_cast<uint16_t>(scaling == Scaling::kPerRow ? 0 : scale_depth),
          .part_depth = static_cast<uint32_t>(traits.has_factors() ? traits.factor_depth : kBlockDepth),
          .has_sums = traits.has_offsets};
}

// A stored code c stands for (c - zero_point) * scale.
struct RowQuantization {
  float scale;
  int32_t zero_point;
};

}  // namespace tare::kernels
