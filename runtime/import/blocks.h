// Turns a checkpoint's quantized blocks into floats, or into the weight format that holds the same numbers.
//
// A `Layout` says where a kind of block keeps them:
//   kernels::WeightFormat kFormat
//   int Code(Raw block, size_t i)
//   Record RecordOf(Raw block)
#pragma once

#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "kernels/float16.h"
#include "kernels/formats.h"

namespace tare::importer {

using Raw = const uint8_t*;

inline uint16_t Word(Raw at) { return at[0] | at[1] << 8; }

// Field i of `bits` bits, where each run of `stride` bytes is read once for each position within a byte.
inline int Field(Raw bytes, size_t i, size_t bits, size_t stride) {
  const auto [byte, shift] = kernels::PlaceInPlane(i, bits, stride);
  return bytes[byte] >> shift & ((1 << bits) - 1);
}

// A format ignores the fields and the parts that it lacks.
struct Record {
  using Factors = std::array<int8_t, 16>;

  uint16_t scale = 0, offset_scale = 0;
  Factors factors = {}, offset_factors = {};
};

Record::Factors ForParts(auto factor) {
  Record::Factors factors;
  for (size_t part = 0; part < factors.size(); ++part) factors[part] = static_cast<int8_t>(factor(part));
  return factors;
}

// Writes groups of weights as a model holds them.
template <kernels::WeightFormat kFormat>
class GroupWriter {
  static constexpr kernels::FormatTraits kTraits = TraitsOf(kFormat);

 public:
  static constexpr size_t kValues = kTraits.has_factors() ? kernels::kSuperblockDepth : kernels::kBlockDepth;
  using Codes = std::array<uint8_t, kValues>;

  // Moves both places on to the next group.
  static void Write(const Record& record, const Codes& group, std::byte*& codes, std::byte*& records) {
    WriteRecord(record, std::exchange(records, records + kTraits.record_bytes()));
    WriteCodes(group, std::exchange(codes, codes + kValues * kTraits.bits / 8));
  }

 private:
  static void WriteRecord(const Record& record, std::byte* to) {
    std::memcpy(to, &record.scale, sizeof(record.scale));
    std::memcpy(to + kTraits.factors_at(), record.factors.data(), kTraits.factors());
    if constexpr (kTraits.has_offsets) {
      std::memcpy(to + kTraits.offset_scale_at(), &record.offset_scale, sizeof(record.offset_scale));
      std::memcpy(to + kTraits.offset_factors_at(), record.offset_factors.data(), kTraits.factors());
    }
  }

  static void WriteCodes(const Codes& codes, std::byte* to) {
    if constexpr (IsStoredInPlanes(kFormat)) {
      for (const uint8_t* block = codes.data(); block < codes.data() + kValues; block += kernels::kBlockDepth) {
        to = WritePlane<kTraits.low_bits()>(block, 0, to);
        if constexpr (kTraits.high_bits() != 0) to = WritePlane<kTraits.high_bits()>(block, kTraits.low_bits(), to);
      }
    } else if constexpr (kTraits.bits == 4) {
      const auto pairs = std::bit_cast<std::array<uint16_t, kValues / 2>>(codes);
#pragma GCC unroll 1
      for (size_t i = 0; i < pairs.size(); ++i) to[i] = static_cast<std::byte>(pairs[i] | pairs[i] >> 4);
    } else {
      std::memcpy(to, codes.data(), kValues);
    }
  }

  template <size_t kBits>
  static std::byte* WritePlane(const uint8_t* codes, size_t first_bit, std::byte* to) {
    using Run = uint32_t;
    static_assert(sizeof(Run) == kernels::kSourceRun);
    constexpr Run kMask = ((1U << kBits) - 1) * 0x01010101U;
    Run runs[kernels::kBlockDepth / sizeof(Run)], plane[std::size(runs) * kBits / 8] = {};
    std::memcpy(runs, codes, sizeof(runs));
    for (size_t i = 0; i < std::size(plane); ++i) {
      for (size_t layer = 0; layer < 8 / kBits; ++layer)
        plane[i] |= (runs[i * 8 / kBits + layer] >> first_bit & kMask) << (layer * kBits);
    }
    std::memcpy(to, plane, sizeof(plane));
    return to + sizeof(plane);
  }
};

template <class Layout, size_t kBytes>
class BlockCodec {
  static constexpr kernels::FormatTraits kTraits = TraitsOf(Layout::kFormat);
  using Writer = GroupWriter<Layout::kFormat>;

 public:
  static constexpr size_t kValues = Writer::kValues;

  static void Decode(Raw blocks, size_t count, float* values) {
    constexpr size_t kPartValues = kTraits.has_factors() ? kTraits.factor_depth : kValues;
    for (Raw block = blocks; block < blocks + count * kBytes; block += kBytes) {
      const Record record = Layout::RecordOf(block);
      const Codes codes = CodesOf(block);
      for (size_t part = 0; part < kValues / kPartValues; ++part) {
        const float scale = ScaleOf(record) * (kTraits.has_factors() ? record.factors[part] : 1);
        const float offset =
            Fp16ToFloat(record.offset_scale) * (kTraits.has_factors() ? record.offset_factors[part] : 1);
        for (size_t i = part * kPartValues; i < (part + 1) * kPartValues; ++i)
          *values++ = scale * static_cast<float>(kTraits.Level(codes[i])) + offset;
      }
    }
  }

  static void Split(Raw blocks, Raw scales, size_t count, std::byte* codes, std::byte* records) {
    for (size_t i = 0; i < count; ++i) {
      Writer::Write(Layout::RecordOf(scales != nullptr ? scales + i : blocks + i * kBytes),
                    CodesOf(blocks + i * kBytes), codes, records);
    }
  }

 private:
  using Codes = typename Writer::Codes;

  static float ScaleOf(const Record& record) {
    return kTraits.scale_type == kernels::ScaleType::kGroupBf16 ? Bf16ToFloat(record.scale) : Fp16ToFloat(record.scale);
  }

  // Unrolled, each code's place is a constant, and runs of them become vector instructions.
  static Codes CodesOf(Raw block) {
    Codes codes;
#pragma GCC unroll 16
    for (size_t run = 0; run < kValues; run += 16) {
      for (size_t i = 0; i < 16; ++i) codes[run + i] = Layout::Code(block, run + i);
    }
    return codes;
  }
};

}  // namespace tare::importer
