#pragma once

#include <span>

#include "backend/graph/data_type.h"

namespace tare::importer {

inline constexpr uint32_t kImportGroupSize = 32;

// Sums of squares, of the weights and of what quantizing changed them by.
struct Distortion {
  double signal = 0;
  double noise = 0;

  void operator+=(const Distortion& other) {
    signal += other.signal;
    noise += other.noise;
  }
  // The root mean square of the error, as a share of that of the weights.
  double relative() const;
};

// 0 for a type without groups.
uint32_t GroupSizeOf(DataType type);

// The size of the table of scales of a [rows, columns] matrix.
uint64_t ScaleBytes(DataType type, uint64_t rows, uint64_t columns);

// To qb4, qb8, qc8 or a format of FitBlocks. Fails on a value that is not finite or is too large.
Result<Distortion> QuantizeRows(DataType type, std::span<const float> values, size_t columns, std::byte* codes,
                                std::byte* scales);

}  // namespace tare::importer
