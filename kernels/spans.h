// The weights that a tile multiplies, where they lie in their panels or decoded ahead.
//
// A span is the run of blocks whose products are summed in integers. Both kinds of span give the same things, for a
// vector `v` of channels that counts on through several panels:
//   Ints Operand(block, step, v)    what Dot::Step multiplies
//   Floats Scale(v)
//   Ints Factor(part, v)            as Dot::AddTimes takes it
//   Floats Offset(part, v)
#pragma once

#include <array>

#include "kernels/decode.h"

namespace tare::kernels {
namespace {

template <class Dot, WeightFormat kFormat>
struct PackedSpan {
  using Floats = typename Dot::Floats;
  using Ints = typename Dot::Ints;
  static constexpr FormatTraits kTraits = TraitsOf(kFormat);
  static constexpr size_t kPanelVectors = kPanelChannels / Dot::kLanes;
  static constexpr size_t kSteps = BlockBytes(Dot::kActivations.code) / sizeof(int32_t);

  const std::byte *records, *blocks;  // In the first panel.
  size_t panel_stride;

  TARE_INLINE Ints Operand(size_t block, size_t step, size_t v) const {
    if constexpr (kSteps > kLineOrder.steps()) {
      const auto pairs = As<typename Dot::Ushorts>(Codes(block, step / 2, v));
      return As<Ints>(As<typename Dot::Shorts>(step % 2 == 0 ? pairs << 8 : pairs) >> 8);
    } else {
      constexpr int kStoredOffset = kTraits.level_bits() == 8 ? 0 : kTraits.half_range();
      return As<Ints>(Codes(block, step, v) + static_cast<uint8_t>(Dot::kActivations.weight_offset - kStoredOffset));
    }
  }
  TARE_INLINE Floats Scale(size_t v) const { return Group(v).Scale(Channel(v)); }
  TARE_INLINE Ints Factor(size_t part, size_t v) const { return Dot::AsFactor(Group(v).Factor(part, Channel(v))); }
  TARE_INLINE Floats Offset(size_t part, size_t v) const { return Group(v).Offset(part, Channel(v)); }

 private:
  TARE_INLINE static size_t Channel(size_t v) { return v % kPanelVectors * Dot::kLanes; }
  TARE_INLINE GroupScales<Dot, kFormat> Group(size_t v) const { return {records + v / kPanelVectors * panel_stride}; }

  TARE_INLINE typename Dot::Uchars Codes(size_t block, size_t step, size_t v) const {
    const std::byte* low =
        blocks + v / kPanelVectors * panel_stride + block * BlockBytes(kFormat) + v % kPanelVectors * Dot::kBytes;
    auto codes = LoadCodes<Dot, kFormat, kLineBytes>(low, low + kTraits.low_bits() * kLineBytes, step);
    if constexpr (kTraits.levels != nullptr) codes = Dot::LookUp(kTraits.levels, codes);
    return As<typename Dot::Uchars>(codes);
  }
};

// Goes through some panels side by side, a span at a time. No span crosses the end of a group.
template <class Dot, WeightFormat kFormat>
class SpanWalker {
 public:
  SpanWalker(const WeightShape& shape, const std::byte* first_panel, size_t panel_stride)
      : next_{first_panel, first_panel + HeaderBytes(kFormat), panel_stride},
        group_blocks_(shape.group_size / kBlockDepth) {}

  TARE_INLINE PackedSpan<Dot, kFormat> Next(size_t blocks) {
    if constexpr (HasGroups(kFormat)) {
      if (left_in_group_ == 0) {
        next_.records = next_.blocks;
        next_.blocks += RecordsBytes(kFormat);
        left_in_group_ = group_blocks_;
      }
      left_in_group_ -= blocks;
    }
    const PackedSpan<Dot, kFormat> span = next_;
    next_.blocks += blocks * BlockBytes(kFormat);
    return span;
  }

  const std::byte* position() const { return next_.blocks; }

 private:
  PackedSpan<Dot, kFormat> next_;
  size_t group_blocks_;
  size_t left_in_group_ = 0;
};

// A span is its blocks in a row. The first holds the scales.
template <class Dot, WeightFormat kFormat, size_t kWidth>
struct DecodedBlock {
  using Floats = typename Dot::Floats;
  using Ints = typename Dot::Ints;
  using Packed = PackedSpan<Dot, kFormat>;
  static constexpr FormatTraits kTraits = TraitsOf(kFormat);
  static constexpr size_t kParts = Dot::kActivations.block_parts();

  Ints operands[Packed::kSteps][kWidth];
  Floats scales[kWidth];
  [[no_unique_address]] std::array<Ints[kWidth], kTraits.has_factors() ? kParts : 0> factors;
  [[no_unique_address]] std::array<Floats[kWidth], kTraits.has_offsets ? kParts : 0> offsets;

  TARE_INLINE void Decode(const Packed& span, size_t block) {
    TARE_UNROLL
    for (size_t v = 0; v < kWidth; ++v) {
      TARE_UNROLL
      for (size_t step = 0; step < Packed::kSteps; ++step) operands[step][v] = span.Operand(block, step, v);
      if (kTraits.has_groups() && block == 0) scales[v] = span.Scale(v);
      TARE_UNROLL
      for (size_t part = 0; part < kParts; ++part) {
        if constexpr (kTraits.has_factors()) factors[part][v] = span.Factor(block * kParts + part, v);
        if constexpr (kTraits.has_offsets) offsets[part][v] = span.Offset(block * kParts + part, v);
      }
    }
  }

  struct Span {
    const DecodedBlock* blocks;

    TARE_INLINE Ints Operand(size_t block, size_t step, size_t v) const { return blocks[block].operands[step][v]; }
    TARE_INLINE Floats Scale(size_t v) const { return blocks->scales[v]; }
    TARE_INLINE Ints Factor(size_t part, size_t v) const { return blocks[part / kParts].factors[part % kParts][v]; }
    TARE_INLINE Floats Offset(size_t part, size_t v) const { return blocks[part / kParts].offsets[part % kParts][v]; }
  };
};

}  // namespace
}  // namespace tare::kernels
