// Dequantizes one channel of a panel, so that an embedding can share its entry with a tied linear layer.
#include <utility>

#include "kernels/float16.h"
#include "kernels/kernels.h"
#include "kernels/vector.h"

namespace tare::kernels {
namespace {

// Reads one channel's codes out of any block.
class CodeReader {
 public:
  CodeReader(const CodeOrder& order, WeightFormat format, size_t lane)
      : traits_(TraitsOf(format)), flipped_bits_(order.HasSignedHighNibbles(format) ? 0x80 : 0) {
    for (size_t k = 0; k < kBlockDepth; ++k) {
      low_[k] = PlaceInPlane(order.Index(lane, k), traits_.low_bits(), order.operand_bytes());
      high_[k] = PlaceInPlane(order.Index(lane, k), traits_.high_bits(), order.operand_bytes());
    }
  }

  int Level(const std::byte* block, size_t k) const {
    int code = Field(block, low_[k], traits_.low_bits());
    if (traits_.high_bits() != 0)
      code |= Field(block + traits_.low_bits() * kLineBytes, high_[k], traits_.high_bits()) << traits_.low_bits();
    return traits_.Level(code);
  }

 private:
  int Field(const std::byte* plane, BitField field, size_t bits) const {
    return (static_cast<int>(plane[field.byte]) ^ flipped_bits_) >> field.shift & ((1 << bits) - 1);
  }

  const FormatTraits& traits_;
  const int flipped_bits_;
  BitField low_[kBlockDepth], high_[kBlockDepth];
};

// What the levels of one part of a group are multiplied by, and what is then added.
struct Affine {
  float scale, offset;
};

Affine AffineOf(const FormatTraits& traits, const std::byte* records, size_t lane, size_t part) {
  const auto half = [&](size_t at) { return Load<uint16_t>(records + at * kPanelChannels + lane * sizeof(uint16_t)); };
  const auto factor = [&](size_t at) {
    return traits.has_factors() ? static_cast<float>(Load<int8_t>(records + (at + part) * kPanelChannels + lane)) : 1;
  };
  const float scale = traits.scale_type == ScaleType::kGroupBf16 ? Bf16ToFloat(half(0)) : Fp16ToFloat(half(0));
  return {scale * factor(traits.factors_at()),
          traits.has_offsets ? Fp16ToFloat(half(traits.offset_scale_at())) * factor(traits.offset_factors_at()) : 0};
}

}  // namespace

void DequantizeChannel(const CodeOrder& order, const WeightShape& shape, const std::byte* packed, size_t channel,
                       float* weights) {
  const FormatTraits& traits = TraitsOf(shape.format);
  const std::byte* panel = packed + channel / kPanelChannels * shape.panel_bytes();
  const size_t lane = channel % kPanelChannels, part_depth = traits.has_factors() ? traits.factor_depth : kBlockDepth;
  const CodeReader codes(order, shape.format, lane);
  const std::byte* block = panel + HeaderBytes(shape.format);
  const std::byte* records = block;
  for (size_t first = 0; first < shape.depth; first += part_depth) {
    Affine affine = {};
    if (traits.has_groups()) {
      if (first % shape.group_size == 0) records = std::exchange(block, block + RecordsBytes(shape.format));
      affine = AffineOf(traits, records, lane, first % shape.group_size / part_depth);
    } else {
      affine.scale = Load<float>(panel + offsetof(PanelHeader, scale) + lane * sizeof(float));
    }
    for (size_t k = first; k < Min(first + part_depth, shape.depth); ++k)
      weights[k] = static_cast<float>(codes.Level(block, k % kBlockDepth)) * affine.scale + affine.offset;
    if ((first + part_depth) % kBlockDepth == 0) block += BlockBytes(shape.format);
  }
}

}  // namespace tare::kernels
