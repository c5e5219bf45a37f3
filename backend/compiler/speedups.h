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
bool LeadsOnLayer(std::string_view kernel_set, kernels::WeightFormat format, size_t group_size, RowRange rows);

// The other kernels have no model, so only a set that was timed can lead with them.
bool WasTimed(std::string_view kernel_set);

}  // namespace tare
