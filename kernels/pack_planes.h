// A model holds these formats' planes in the words of the packed layout, so packing is a plain transposition.
#pragma once

#include "kernels/kernels.h"
#include "kernels/vector.h"

namespace tare::kernels {
namespace {

// Puts `count` elements of each source row side by side, and returns their end. Absent channels get zeros.
template <class Element>
std::byte* Transpose(const std::byte* from, size_t row_bytes, size_t channels, size_t count, std::byte* out) {
  const size_t bytes = count * kPanelChannels * sizeof(Element);
  if (channels != kPanelChannels) std::memset(out, 0, bytes);
  for (size_t channel = 0; channel < channels; ++channel, from += row_bytes) {
    for (size_t i = 0; i < count; ++i)
      Store(out + (i * kPanelChannels + channel) * sizeof(Element), Load<Element>(from + i * sizeof(Element)));
  }
  return out + bytes;
}

// Packs one panel into kLineOrder.
[[gnu::noinline]] inline void PackPlanes(const WeightShape& shape, const WeightSource& source, size_t panel,
                                         std::byte* packed) {
  const FormatTraits& traits = TraitsOf(shape.format);
  const size_t first_channel = panel * kPanelChannels, channels = Min(kPanelChannels, shape.channels - first_channel);
  const size_t code_row_bytes = shape.source_row_bytes(), record_row_bytes = shape.groups() * traits.record_bytes();
  const size_t group_words = shape.group_size * traits.bits / 32;
  const std::byte* codes = static_cast<const std::byte*>(source.weights) + first_channel * code_row_bytes;
  const std::byte* record = static_cast<const std::byte*>(source.scales) + first_channel * record_row_bytes;

  std::memset(packed, 0, HeaderBytes(shape.format));
  if (source.bias != nullptr) {
    std::memcpy(packed + offsetof(PanelHeader, bias),
                static_cast<const std::byte*>(source.bias) + first_channel * sizeof(float), channels * sizeof(float));
  }
  std::byte* out = packed + HeaderBytes(shape.format);
  for (size_t group = 0; group < shape.groups(); ++group) {
    const size_t scales = traits.factors_at() / sizeof(uint16_t), factors = traits.record_bytes() - traits.factors_at();
    out = Transpose<uint16_t>(record, record_row_bytes, channels, scales, out);
    out = Transpose<int8_t>(record + traits.factors_at(), record_row_bytes, channels, factors, out);
    out = Transpose<uint32_t>(codes, code_row_bytes, channels, group_words, out);
    record += traits.record_bytes();
    codes += group_words * sizeof(uint32_t);
  }
  std::memset(out, 0, packed + shape.panel_bytes() - out);
}

}  // namespace
}  // namespace tare::kernels
