#pragma once

#include <string>
#include <vector>

#include "backend/base/bytes.h"
#include "backend/graph/shape.h"
#include "tare/tare.h"

namespace tare::tools {

// A NumPy element type, in this machine's byte order.
struct ElementType {
  char kind = 'f';  // f, i, u, b, c, or V for the raw words that bf16 is saved as
  size_t size = 4;

  static ElementType Of(tare_type type);

  friend bool operator==(const ElementType&, const ElementType&) = default;
};

// "float32"
std::string ToString(const ElementType& type);

// A dense, row-major tensor.
struct Array {
  ElementType type;
  Shape shape;
  std::vector<std::byte> bytes;

  static Array Zeros(ElementType type, const Shape& shape);

  size_t size() const { return shape.element_count(); }
  double at(size_t index) const;

  friend bool operator==(const Array&, const Array&) = default;
};

// Axis i of the result is axis order[i] of the array. An empty order changes nothing.
Array Transpose(Array array, const Shape& order);
// Undoes Transpose.
Array Untranspose(Array array, const Shape& order);

}  // namespace tare::tools
