#pragma once

#include "backend/graph/graph.h"

namespace tare {

// Checks all of a node that holds at any shape: operand counts and ids, attributes, limits and types.
// Requires values that passed CheckValue.
Status CheckNode(const Graph& graph, const Node& node);

}  // namespace tare
