// The inverse of packing: the bytes that a panel in kLineOrder was made from.
//
// Packed models hold panels in place of their sources, so this must go on reading every layout that was ever released.
#pragma once

#include "kernels/layout.h"

namespace tare::kernels {

// The unused nibble that ends a row of odd length is all that packing drops.
constexpr bool CodesCanBeReadBack(const WeightShape& shape) { return shape.depth * WeightBits(shape.format) % 8 == 0; }

constexpr size_t ScaleRowBytes(const WeightShape& shape) {
  return HasGroups(shape.format) ? shape.groups() * TraitsOf(shape.format).record_bytes() : sizeof(float);
}

// Each writes the rows of the panel's first `channels` channels, as a WeightSource has them.
void ReadBackCodes(const WeightShape& shape, int zero_point, const std::byte* panel, size_t channels, std::byte* rows);
void ReadBackScales(const WeightShape& shape, const std::byte* panel, size_t channels, std::byte* rows);
void ReadBackBias(const std::byte* panel, size_t channels, std::byte* rows);

}  // namespace tare::kernels
