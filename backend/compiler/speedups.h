#pragma once

// How fast the native kernels are beside those that XNNPACK would run, and where `auto` therefore uses them.

#include <string_view>

#include "kernels/layout.h"

namespace tare {

// How many rows a layer can be given.
struct RowRange {
  int64_t least, most;
};

// For a layer whose input is quantized row by row.
bool IsNativeFaster(std::string_view kernel_set, kernels::WeightFormat format, size_t group_size, RowRange rows);

// The other native kernels have no cycle model, so `auto` prefers them only in a set that was measured on hardware.
bool WasMeasured(std::string_view kernel_set);

}  // namespace tare
