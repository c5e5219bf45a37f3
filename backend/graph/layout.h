// Where the elements of one tensor lie in another. Transposes, slices, broadcasts, flips and sliding windows are all
// layouts, and a layout of a layout is most often one layout, so a chain of them costs one copy or none.
#pragma once

#include "backend/graph/size.h"

namespace tare {

struct Stride {
  Size extent = 1;
  Size step;  // in elements. 0 repeats, and less than 0 goes backwards

  friend bool operator==(const Stride&, const Stride&) = default;
};

inline constexpr size_t kMaxStrides = 8;
using Strides = InlineList<Stride, kMaxStrides>;

// Nested loops, outermost first, that visit the elements in order. One axis of a shape may take several.
struct Layout {
  Size offset;
  Strides strides;

  // Row-major, with a stride for each axis.
  static Layout Dense(const Extents& extents);

  // The same walk in the fewest loops.
  Layout Coalesced() const;
  // Whether it visits all of `count` elements, in their own order.
  bool IsIdentity(Size count) const;

  friend bool operator==(const Layout&, const Layout&) = default;
};

// `outer` picks from the elements that `inner` picked. None if that is no layout, or cannot be shown to be one.
std::optional<Layout> Compose(const Layout& outer, const Layout& inner);

// The same walk, as a stack of matrices: its last two strides are exactly their rows and columns.
std::optional<Layout> AsMatrices(const Layout& layout, Size rows, Size columns);

// A Layout with its symbolic sizes evaluated for one run's shapes.
struct ConcreteLayout {
  struct Loop {
    size_t extent = 1;
    int64_t step = 0;

    friend bool operator==(const Loop&, const Loop&) = default;
  };

  int64_t offset = 0;
  InlineList<Loop, kMaxStrides> loops;

  // `sizes` is from SizeTable::Evaluate.
  static ConcreteLayout Of(const Layout& layout, std::span<const int64_t> sizes);

  // Where pass number `index` of the first `count` loops begins.
  int64_t Start(size_t index, size_t count) const {
    int64_t start = offset;
    for (size_t i = count; i-- > 1; index /= loops[i].extent) {
      start += static_cast<int64_t>(index % loops[i].extent) * loops[i].step;
    }
    return count == 0 ? start : start + static_cast<int64_t>(index) * loops[0].step;
  }
};

}  // namespace tare
