#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

namespace tare {

// A nest of `kRank` loops, whose last `kTiled` go a tile at a time. Its tiles are numbered in the nest's order.
template <size_t kRank, size_t kTiled>
class TileGrid {
 public:
  // A number for each loop, and then another for each tiled one.
  using Numbers = std::array<size_t, kRank + kTiled>;

  explicit TileGrid(const Numbers& ranges_then_tiles) {
    for (size_t axis = 0; axis < kRank; ++axis) {
      ranges_[axis] = ranges_then_tiles[axis];
      steps_[axis] = axis < kFirstTiled ? 1 : ranges_then_tiles[axis + kTiled];
      counts_[axis] = ranges_[axis] == 0 ? 0 : (ranges_[axis] - 1) / steps_[axis] + 1;
      size_ *= counts_[axis];
      if (counts_[axis] > 1) innermost_ = axis;
    }
  }

  size_t size() const { return size_; }

  // Calls `visit(starts_then_sizes)` for tiles [first, end). With `may_merge`, neighbours come as one larger tile.
  template <typename Visit>
  void ForEach(size_t first, size_t end, bool may_merge, const Visit& visit) const {
    std::array<size_t, kRank> position{};
    for (size_t axis = kRank, rest = first; rest != 0; rest /= counts_[axis]) {
      --axis;
      position[axis] = rest % counts_[axis];
    }
    may_merge = may_merge && innermost_ >= kFirstTiled;
    while (first < end) {
      const size_t tiles = may_merge ? std::min(end - first, counts_[innermost_] - position[innermost_]) : 1;
      Numbers tile;
      for (size_t axis = 0; axis < kRank; ++axis) tile[axis] = position[axis] * steps_[axis];
      for (size_t axis = kFirstTiled; axis < kRank; ++axis) {
        tile[axis + kTiled] = std::min(steps_[axis] * (axis == innermost_ ? tiles : 1), ranges_[axis] - tile[axis]);
      }
      visit(tile);
      first += tiles;
      position[innermost_] += tiles;
      for (size_t axis = kRank - 1; axis > 0; --axis) {
        if (position[axis] < counts_[axis]) continue;
        position[axis] = 0;
        ++position[axis - 1];
      }
    }
  }

 private:
  static constexpr size_t kFirstTiled = kRank - kTiled;

  std::array<size_t, kRank> ranges_;
  std::array<size_t, kRank> steps_;
  std::array<size_t, kRank> counts_;  // of tiles
  size_t size_ = 1;
  size_t innermost_ = 0;  // of the loops that have more than one tile
};

}  // namespace tare
