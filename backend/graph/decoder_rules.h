#pragma once

// The types and shapes that the operators of Family::kDecoder take.

#include <span>

#include "backend/graph/graph.h"

namespace tare {

bool DecoderTypesAgree(const Graph& graph, const Node& node);
// What must hold of quantized operands at every shape.
Status CheckDecoderWeights(const Graph& graph, const Node& node);
// `shapes` is by value.
Result<Shape> DecoderShape(const Node& node, std::span<const Shape> shapes);

}  // namespace tare
