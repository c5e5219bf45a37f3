#pragma once

#include <optional>

#include "backend/graph/editor.h"

namespace tare::xnnpack {

// XNNPACK of 2024 reads all of a layer's weights for every few rows, which is slow once they outgrow a core's L2 cache.
// This splits such a layer by output channel into parts that fit, and gives their concatenation.
std::optional<ValueId> SplitToFitCache(GraphEditor& editor, const Node& node);

}  // namespace tare::xnnpack
