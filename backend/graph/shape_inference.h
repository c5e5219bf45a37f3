#pragma once

#include <span>

#include "backend/graph/graph.h"

namespace tare {

// The shape of a node's outputs, given every value's shape. Fails, naming the node, if its inputs do not fit
// it or each other. Engines trust any shape that passes. Requires a node that passed CheckNode.
Result<Shape> InferShape(const Node& node, std::span<const Shape> shapes);

}  // namespace tare
