// Reads the codes and the scales of a packed panel into registers.
#pragma once

#include "kernels/layout.h"
#include "kernels/vector.h"

namespace tare::kernels {
namespace {

// `Dot` loads the numbers of as many channels as one of its sums has, from `channel` on:
//   Floats LoadBf16(const std::byte*), Floats LoadFp16(const std::byte*), Ints LoadInt8(const std::byte*)
template <class Dot, WeightFormat kFormat>
struct GroupScales {
  using Floats = typename Dot::Floats;
  using Ints = typename Dot::Ints;
  static constexpr FormatTraits kTraits = TraitsOf(kFormat);

  const std::byte* records;

  TARE_INLINE Floats Scale(size_t channel) const {
    const std::byte* at = records + channel * sizeof(uint16_t);
    return kTraits.scale_type == ScaleType::kGroupBf16 ? Dot::LoadBf16(at) : Dot::LoadFp16(at);
  }

  TARE_INLINE Ints Factor(size_t part, size_t channel) const { return Byte(kTraits.factors_at() + part, channel); }

  TARE_INLINE Floats OffsetScale(size_t channel) const {
    return Dot::LoadFp16(records + kTraits.offset_scale_at() * kPanelChannels + channel * sizeof(uint16_t));
  }
  TARE_INLINE Floats OffsetFactor(size_t part, size_t channel) const {
    return Dot::ToFloats(Byte(kTraits.offset_factors_at() + part, channel));
  }

  // For kernels that multiply codes less half their range: the rest of each weight of a part.
  TARE_INLINE Floats Offset(size_t part, size_t channel) const {
    const Floats scale = Scale(channel) * static_cast<float>(kTraits.half_range());
    if constexpr (!kTraits.has_factors()) return scale + OffsetScale(channel);
    return Dot::MulAdd(scale, Dot::ToFloats(Factor(part, channel)), OffsetScale(channel) * OffsetFactor(part, channel));
  }

 private:
  TARE_INLINE Ints Byte(size_t at, size_t channel) const {
    return Dot::LoadInt8(records + at * kPanelChannels + channel);
  }
};

// An operand's codes, one in each byte, out of a block's planes.
template <class Isa, WeightFormat kFormat, size_t kOperandBytes>
TARE_INLINE typename Isa::Chars LoadCodes(const std::byte* low_plane, const std::byte* high_plane, size_t operand) {
  constexpr FormatTraits kTraits = TraitsOf(kFormat);
  const auto field = [operand](const std::byte* plane, size_t bits, size_t to_bit) TARE_INLINE_LAMBDA {
    const auto [byte, shift] = PlaceInPlane(operand * kOperandBytes, bits, kOperandBytes);
    const auto stored = Load<typename Isa::ShiftLanes>(plane + byte);
    const auto moved = shift > to_bit ? stored >> (shift - to_bit) : stored << (to_bit - shift);
    return As<typename Isa::Chars>(As<typename Isa::Uchars>(moved) & static_cast<uint8_t>(((1 << bits) - 1) << to_bit));
  };
  const auto low = field(low_plane, kTraits.low_bits(), 0);
  return kTraits.high_bits() == 0 ? low : low | field(high_plane, kTraits.high_bits(), kTraits.low_bits());
}

}  // namespace
}  // namespace tare::kernels
