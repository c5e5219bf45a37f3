#pragma once

// Elements of any plain type, as int64_t or double. A quantized element counts as the integer that is stored.

#include <span>

#include "backend/graph/data_type.h"

namespace tare {

// `step` is in elements, and may be 0.
template <typename Number>
void LoadElements(DataType type, const std::byte* from, size_t step, std::span<Number> numbers);

inline double NumberIn(DataType type, const std::byte* element) {
  double number = 0;
  LoadElements<double>(type, element, 1, {&number, 1});
  return number;
}

// Converts as PyTorch's casts do: floats round to nearest, integers drop their fraction and wrap.
template <typename Number>
void StoreElements(DataType type, std::span<const Number> numbers, std::byte* to);

}  // namespace tare
