#pragma once

// Quantizing to the formats that are stored in planes, with a search for each group's scale and offset.

#include "runtime/import/quantize.h"

namespace tare::importer {

// To qn4, qh5 or qm5. `values` are whole groups, and finite.
Result<Distortion> FitBlocks(kernels::WeightFormat format, std::span<const float> values, std::byte* codes,
                             std::byte* records);

}  // namespace tare::importer
