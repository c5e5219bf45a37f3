#pragma once

// A method as its caller sees it. Inputs and outputs are in logical order there, and of rank 0 if they are scalars.

#include <optional>
#include <string>
#include <vector>

#include "backend/compiler/audit.h"
#include "backend/graph/graph.h"
#include "tare/tare.h"

namespace tare {

Shape LogicalShape(const Port& port, const Shape& in_memory);

// Borrows the fallback's reason.
tare_stats ToPublic(const CacheStats& stats);
tare_shape ToPublic(const Shape& shape);
// At the largest shapes.
std::vector<tare_port> ToPublic(const Graph& graph, std::span<const Port> ports);
void SetShape(tare_port& described, const Port& port, const Shape& in_memory);

// The shape in memory of an input with this logical shape, if the model allows it.
Result<Shape> AcceptInputShape(const Graph& graph, size_t input, const Shape& logical);

// How many positions the graph's KV caches have, if it is an imported language model.
std::optional<size_t> AttentionCapacity(const Graph& graph);

}  // namespace tare
