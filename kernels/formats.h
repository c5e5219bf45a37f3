// The weight formats, a row each. Packers, kernels and the graph's checks are all written against these traits.
//
//   weight = scale * factor * level + offset_scale * offset_factor
//
// A level is a code less half its range, or what the format's table gives for the code. With offsets it is the code
// itself. Without factors, both factors are 1.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>

namespace tare::kernels {

inline constexpr size_t kBlockDepth = 32;        // Input channels that are packed together.
inline constexpr size_t kSuperblockDepth = 256;  // The group size of formats with factors.

// In the order of kFormats. The order is part of .tare files and of cache keys, so a new format goes last.
enum class WeightFormat : uint8_t {
  kQb4,
  kQc4,
  kQc8,
  kQh4,
  kQb8,
  kQh5,
  kQm4,
  kQm5,
  kQk2,
  kQk3,
  kQk4,
  kQk5,
  kQk6,
  kQn4,
  kQf4,
};

enum class ScaleType : uint8_t {
  kChannelFp32,  // One for each output channel.
  kGroupBf16,    // One for each group of input channels.
  kGroupFp16,
};

struct FormatTraits {
  const char* name;
  size_t bits;  // Of a code.
  ScaleType scale_type;
  bool has_offsets = false;        // With an fp16 offset_scale beside each scale.
  size_t factor_depth = 0;         // How many weights share an int8 factor, if there are any.
  const int8_t* levels = nullptr;  // By code.

  constexpr bool has_groups() const { return scale_type != ScaleType::kChannelFp32; }
  constexpr bool has_factors() const { return factor_depth != 0; }
  constexpr size_t factors() const { return has_factors() ? kSuperblockDepth / factor_depth : 0; }  // Of a group.
  constexpr size_t level_bits() const { return levels != nullptr ? 8 : bits; }
  constexpr int32_t half_range() const { return 1 << (level_bits() - 1); }
  constexpr int32_t Level(int32_t code) const {
    if (levels != nullptr) return levels[code];
    return bits == 8 ? static_cast<int8_t>(code) : has_offsets ? code : code - half_range();
  }

  // What a group keeps beside its codes is a record of these fields, in this order. Each says where it begins.
  constexpr size_t offset_scale_at() const { return sizeof(uint16_t); }
  constexpr size_t factors_at() const { return offset_scale_at() + (has_offsets ? sizeof(uint16_t) : 0); }
  constexpr size_t offset_factors_at() const { return factors_at() + factors(); }
  constexpr size_t record_bytes() const { return offset_factors_at() + (has_offsets ? factors() : 0); }

  // A code is split into two planes, whose widths each divide a byte. The high one may be empty.
  constexpr size_t low_bits() const { return bits == 8 ? 8 : bits >= 4 ? 4 : 2; }
  constexpr size_t high_bits() const { return bits - low_bits(); }
};

inline constexpr int8_t kNonLinearLevels[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                                1,    13,   25,  38,  53,  69,  89,  113};
inline constexpr int8_t kDoubledFp4Levels[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

inline constexpr FormatTraits kFormats[] = {
    {"qb4", 4, ScaleType::kGroupBf16},
    {"qc4", 4, ScaleType::kChannelFp32},
    {"qc8", 8, ScaleType::kChannelFp32},
    {"qh4", 4, ScaleType::kGroupFp16},                               // GGUF's Q4_0
    {"qb8", 8, ScaleType::kGroupFp16},                               // Q8_0
    {"qh5", 5, ScaleType::kGroupFp16},                               // Q5_0
    {"qm4", 4, ScaleType::kGroupFp16, true},                         // Q4_1
    {"qm5", 5, ScaleType::kGroupFp16, true},                         // Q5_1
    {"qk2", 2, ScaleType::kGroupFp16, true, 16},                     // Q2_K
    {"qk3", 3, ScaleType::kGroupFp16, false, 16},                    // Q3_K
    {"qk4", 4, ScaleType::kGroupFp16, true, 32},                     // Q4_K
    {"qk5", 5, ScaleType::kGroupFp16, true, 32},                     // Q5_K
    {"qk6", 6, ScaleType::kGroupFp16, false, 16},                    // Q6_K
    {"qn4", 4, ScaleType::kGroupFp16, false, 0, kNonLinearLevels},   // IQ4_NL
    {"qf4", 4, ScaleType::kGroupBf16, false, 0, kDoubledFp4Levels},  // MXFP4
};
inline constexpr size_t kWeightFormats = std::size(kFormats);

constexpr const FormatTraits& TraitsOf(WeightFormat format) { return kFormats[static_cast<size_t>(format)]; }
constexpr size_t WeightBits(WeightFormat format) { return TraitsOf(format).bits; }
constexpr bool HasGroups(WeightFormat format) { return TraitsOf(format).has_groups(); }

// In a model, the formats up to qb8 hold their codes in order: bytes in two's complement, or nibbles with the even one
// low. The later ones hold each block of a row as its low plane, then its high one.
constexpr bool IsStoredInPlanes(WeightFormat format) { return format > WeightFormat::kQb8; }

// Where some bits of a code lie.
struct BitField {
  size_t byte, shift;
};

// A plane takes codes in runs of `run`, and lays 8 / `bits` runs over each other, the first in the lowest bits.
constexpr BitField PlaceInPlane(size_t index, size_t bits, size_t run) {
  const size_t first_bit = index / run * bits;
  return {first_bit / 8 * run + index % run, first_bit % 8};
}
inline constexpr size_t kSourceRun = 4;  // The `run` of the planes in a model file.

}  // namespace tare::kernels
