#include "kernels/read_back.h"

#include "kernels/vector.h"

namespace tare::kernels {
namespace {

using Word = uint32_t;

// Reorders a word's nibbles from 04152637 to 01234567.
Word JoinNibbles(Word x) {
  const Word nibbles = (x ^ x >> 4) & 0x00F000F0;
  x ^= nibbles | nibbles << 4;
  const Word bytes = (x ^ x >> 8) & 0x0000FF00;
  return x ^ (bytes | bytes << 8);
}

// `count` elements of one channel, out of runs that have those of all channels side by side.
template <class Element>
std::byte* TakeChannel(const std::byte* runs, size_t channel, size_t count, std::byte* out) {
  for (size_t i = 0; i < count; ++i, out += sizeof(Element))
    Store(out, Load<Element>(runs + (i * kPanelChannels + channel) * sizeof(Element)));
  return out;
}

size_t GroupBytes(const WeightShape& shape) {
  return RecordsBytes(shape.format) + shape.group_size / kBlockDepth * BlockBytes(shape.format);
}

}  // namespace

void ReadBackCodes(const WeightShape& shape, int zero_point, const std::byte* panel, size_t channels, std::byte* rows) {
  const bool has_split_nibbles = WeightBits(shape.format) == 4 && !IsStoredInPlanes(shape.format);
  const Word flipped_bits = zero_point == 8 ? 0 : 0x88888888;
  const size_t groups = Max(shape.groups(), size_t{1}), group_row_bytes = shape.source_row_bytes() / groups;
  for (size_t group = 0; group < groups; ++group) {
    const std::byte* line = panel + HeaderBytes(shape.format) + group * GroupBytes(shape) + RecordsBytes(shape.format);
    for (size_t at = 0; at < group_row_bytes; at += sizeof(Word), line += kLineBytes) {
      Word words[kPanelChannels];
      std::memcpy(words, line, sizeof(words));
      for (Word& word : words) word = has_split_nibbles ? JoinNibbles(word) ^ flipped_bits : word;
      std::byte* out = rows + group * group_row_bytes + at;
      for (size_t channel = 0; channel < channels; ++channel, out += shape.source_row_bytes()) {
        if (group_row_bytes - at >= sizeof(Word)) {
          Store(out, words[channel]);
        } else {
          std::memcpy(out, &words[channel], group_row_bytes - at);
        }
      }
    }
  }
}

void ReadBackScales(const WeightShape& shape, const std::byte* panel, size_t channels, std::byte* rows) {
  const FormatTraits& traits = TraitsOf(shape.format);
  if (!traits.has_groups()) std::memcpy(rows, panel + offsetof(PanelHeader, scale), channels * sizeof(float));
  for (size_t channel = 0; channel < channels; ++channel) {
    for (size_t group = 0; group < shape.groups(); ++group) {
      const std::byte* records = panel + HeaderBytes(shape.format) + group * GroupBytes(shape);
      rows = TakeChannel<uint16_t>(records, channel, traits.factors_at() / sizeof(uint16_t), rows);
      rows = TakeChannel<int8_t>(records + traits.factors_at() * kPanelChannels, channel,
                                 traits.record_bytes() - traits.factors_at(), rows);
    }
  }
}

void ReadBackBias(const std::byte* panel, size_t channels, std::byte* rows) {
  std::memcpy(rows, panel + offsetof(PanelHeader, bias), channels * sizeof(float));
}

}  // namespace tare::kernels
