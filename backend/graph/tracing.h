#pragma once

// Looking back through the nodes that only rearrange elements.

#include "backend/graph/editor.h"

namespace tare {

// A value's elements, as a layout over an earlier one's.
struct Origin {
  ValueId base;
  Layout layout;
  size_t copies = 0;  // how many of the nodes between them move data
};

// Goes back as far as one layout reaches. None for a node that does more than rearrange.
std::optional<Origin> TraceOutput(const GraphEditor& editor, const Node& node);
Origin Trace(const GraphEditor& editor, ValueId id);

// The earliest value that has the same elements in the same order.
ValueId SkipReshapes(const GraphEditor& editor, ValueId id);

// The number in every element, if it is known.
std::optional<double> UniformValue(const GraphEditor& editor, ValueId id);

// The elements that `layout` visits, in the cheapest node that gives them, or in none.
ValueId EmitLayout(GraphEditor& editor, ValueId base, const Layout& layout, const Extents& extents);

}  // namespace tare
