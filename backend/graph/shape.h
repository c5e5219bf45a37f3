#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <string>

#include "backend/base/status.h"

namespace tare {

inline constexpr size_t kMaxRank = 6;
// No tensor is longer than this along an axis, or holds more elements than kMaxElements.
inline constexpr uint64_t kMaxExtent = (uint64_t{1} << 31) - 1;
// With 32-bit addresses, a tensor's size in bytes must still fit a size_t.
inline constexpr int kMaxElementsLog2 = sizeof(size_t) >= 8 ? 40 : 28;
inline constexpr uint64_t kMaxElements = uint64_t{1} << kMaxElementsLog2;

// One number per axis, outermost first: a tensor's extents, or an operator's offsets. Never allocates.
class Shape {
 public:
  constexpr Shape() = default;
  // Numbers past kMaxRank are dropped, and make CheckLimits fail.
  Shape(std::initializer_list<size_t> numbers) {
    for (size_t number : numbers) push_back(number);
  }

  static Shape Filled(size_t rank, size_t number) {
    Shape shape;
    for (size_t i = 0; i < rank; ++i) shape.push_back(number);
    return shape;
  }

  // A number that is too large for a size_t stays too large for CheckLimits.
  template <typename Range>
  static Shape Of(const Range& numbers) {
    Shape shape;
    for (auto number : numbers) shape.push_back(static_cast<size_t>(std::min<uint64_t>(number, SIZE_MAX)));
    return shape;
  }

  void push_back(size_t number) {
    if (rank_ < kMaxRank) {
      numbers_[rank_++] = number;
    } else {
      ++excess_rank_;
    }
  }

  size_t rank() const { return rank_; }
  const size_t* begin() const { return numbers_.data(); }
  const size_t* end() const { return begin() + rank_; }
  size_t& operator[](size_t axis) { return numbers_[axis]; }
  size_t operator[](size_t axis) const { return numbers_[axis]; }
  // from_end(1) is the innermost axis. Axes that the shape lacks count as 1, as in broadcasting.
  size_t from_end(size_t position) const { return position <= rank_ ? numbers_[rank_ - position] : 1; }

  // Requires CheckLimits to hold.
  uint64_t element_count() const;
  Status CheckLimits() const;
  bool IsPermutation() const;

  friend bool operator==(const Shape&, const Shape&) = default;

 private:
  std::array<size_t, kMaxRank> numbers_{};
  uint32_t rank_ = 0;
  uint32_t excess_rank_ = 0;
};

std::string ToString(const Shape& shape);

// result[i] = shape[order[i]], and its inverse. An empty order leaves the shape as it is.
Shape Permute(const Shape& shape, const Shape& order);
Shape Unpermute(const Shape& shape, const Shape& order);
// The order that undoes this one.
Shape Inverse(const Shape& order);

}  // namespace tare
