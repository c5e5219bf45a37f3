#pragma once

// Nodes that XNNPACK lacks, gets wrong, or would keep from the cache, in terms of those that it does not.

#include "backend/graph/editor.h"

namespace tare::xnnpack {

bool NeedsLegalizing(const Graph& graph, const Node& node);
std::optional<ValueId> Legalize(GraphEditor& editor, const Node& node);

}  // namespace tare::xnnpack
