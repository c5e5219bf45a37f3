#include "backend/graph/shape.h"

namespace tare {

uint64_t Shape::element_count() const {
  uint64_t count = 1;
  for (size_t extent : *this) count *= extent;
  return count;
}

Status Shape::CheckLimits() const {
  if (excess_rank_ != 0) return Unsupported("rank ", rank_ + excess_rank_, " is past the limit of ", kMaxRank);
  uint64_t count = 1;
  for (size_t extent : *this) {
    // Empty tensors are held to the limit too, since strides are products of the other extents.
    if (extent > kMaxExtent || extent > kMaxElements / count) {
      return Unsupported("shape ", *this, " is past the limit of 2^31 - 1 per axis and 2^", kMaxElementsLog2,
                         " in all");
    }
    count *= std::max<size_t>(extent, 1);
  }
  return {};
}

bool Shape::IsPermutation() const {
  constexpr std::array<size_t, kMaxRank> kAxes = {0, 1, 2, 3, 4, 5};
  return excess_rank_ == 0 && std::is_permutation(begin(), end(), kAxes.begin());
}

std::string ToString(const Shape& shape) { return Concat("[", Join(shape), "]"); }

Shape Permute(const Shape& shape, const Shape& order) {
  Shape result = shape;
  for (size_t i = 0; i < order.rank(); ++i) result[i] = shape[order[i]];
  return result;
}

Shape Unpermute(const Shape& shape, const Shape& order) {
  Shape result = shape;
  for (size_t i = 0; i < order.rank(); ++i) result[order[i]] = shape[i];
  return result;
}

Shape Inverse(const Shape& order) {
  Shape inverse = order;
  for (size_t i = 0; i < order.rank(); ++i) inverse[order[i]] = i;
  return inverse;
}

}  // namespace tare
