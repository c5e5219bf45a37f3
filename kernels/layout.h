// The bytes that packers, quantizers and matmul kernels agree on. docs/kernels.md draws them.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>

namespace tare::kernels {

// Names the packed layout in persistent cache keys. Change it whenever a packed byte would change.
inline constexpr char kPanelLayoutId[] = "panel16x4.1";

inline constexpr size_t kPanelChannels = 16;  // Output channels packed and computed together.
inline constexpr size_t kBlockDepth = 32;     // Input channels summed as integers before any scale applies.
inline constexpr size_t kLineBytes = 64;      // Four bytes of each channel of a panel.

// A row's sum is at most 255 * 128 * depth in magnitude, which must fit 32 bits.
inline constexpr size_t kMaxDepth = 65536;

enum class WeightFormat : uint8_t {
  kQb4,  // 4 bits, a bf16 scale for each group of input channels.
  kQc4,  // 4 bits, an fp32 scale for each output channel.
  kQc8,  // 8 bits, an fp32 scale for each output channel.
  kQh4,  // 4 bits, an fp16 scale for each group.
  kQb8,  // 8 bits, an fp16 scale for each group.
};
inline constexpr size_t kWeightFormats = 5;

constexpr size_t WeightBits(WeightFormat format) {
  return format == WeightFormat::kQc8 || format == WeightFormat::kQb8 ? 8 : 4;
}
constexpr bool HasGroups(WeightFormat format) { return format != WeightFormat::kQc4 && format != WeightFormat::kQc8; }
constexpr size_t BlockBytes(WeightFormat format) { return kPanelChannels * kBlockDepth * WeightBits(format) / 8; }
constexpr size_t DivideRoundingUp(size_t n, size_t d) { return (n + d - 1) / d; }

// A panel is this header, then its blocks in order of depth, then zeros up to a whole line. With groups, each
// group's blocks follow its 16 scales.
//
// A block is a run of lines, and channel c owns bytes 4c to 4c+3 of each. At 8 bits, line i holds weights 4i to 4i+3.
// At 4 bits, it holds weights 8i to 8i+3 in the low nibbles and 8i+4 to 8i+7 in the high ones, each plus 8.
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
inline constexpr size_t kGroupScaleBytes = kPanelChannels * sizeof(uint16_t);

constexpr size_t HeaderBytes(WeightFormat format) {
  return HasGroups(format) ? offsetof(PanelHeader, scale) : sizeof(PanelHeader);
}

struct WeightShape {
  WeightFormat format = WeightFormat::kQb4;
  size_t channels = 0;    // N, at least 1.
  size_t depth = 0;       // K, from 1 to kMaxDepth.
  size_t group_size = 0;  // With groups: a multiple of kBlockDepth that divides the depth. Otherwise ignored.

  constexpr size_t panels() const { return DivideRoundingUp(channels, kPanelChannels); }
  constexpr size_t blocks() const { return DivideRoundingUp(depth, kBlockDepth); }
  constexpr size_t groups() const { return HasGroups(format) ? depth / group_size : 0; }
  constexpr size_t source_row_bytes() const { return DivideRoundingUp(depth * WeightBits(format), 8); }
  constexpr size_t panel_bytes() const {
    const size_t used = HeaderBytes(format) + groups() * kGroupScaleBytes + blocks() * BlockBytes(format);
    return DivideRoundingUp(used, kLineBytes) * kLineBytes;
  }
};

// How a quantized activation q, from -128 to 127, is stored.
enum class ActivationCode : uint8_t {
  kInt8,    // q.
  kUint8,   // q + 128.
  kUint16,  // q + 128, with the even positions of a block before the odd ones.
  kInt16,   // q, in the same order.
};

constexpr int32_t CodeOffset(ActivationCode code) {
  return code == ActivationCode::kUint8 || code == ActivationCode::kUint16 ? 128 : 0;
}
constexpr size_t BlockBytes(ActivationCode code) { return kBlockDepth * (code >= ActivationCode::kUint16 ? 2 : 1); }

// What shares a scale among activations.
enum class Scaling : uint8_t {
  kPerRow,    // With a zero point, as in XNNPACK.
  kPerBlock,  // Symmetric. An outlier then coarsens only its own block.
};

// Per block, activations are signed, so x86 needs its weights unsigned: it adds ActivationLayout::weight_offset to
// each. The sum s of a block's products then stands for s * scale + correction.
struct BlockQuantization {
  float scale;
  float correction;
};

// Quantized rows are cut into tiles of `tile_rows`, of which the last may be shorter. A tile holds the first block of
// each of its rows, then the second of each, and so on, so that a kernel reads it as one stream. With
// Scaling::kPerBlock, each such run of blocks is followed by their BlockQuantizations.
struct ActivationLayout {
  ActivationCode code = ActivationCode::kInt8;
  uint8_t tile_rows = 1;
  Scaling scaling = Scaling::kPerRow;
  uint8_t weight_offset = 0;

  // What one block of one row takes in a tile.
  constexpr size_t block_bytes() const {
    return BlockBytes(code) + (scaling == Scaling::kPerBlock ? sizeof(BlockQuantization) : 0);
  }

  // NOLINTNEXTLINE(modernize-use-nullptr)
  friend auto operator<=>(const ActivationLayout&, const ActivationLayout&) = default;
};

// A stored code c stands for (c - zero_point) * scale.
struct RowQuantization {
  float scale;
  int32_t zero_point;
};

}  // namespace tare::kernels
