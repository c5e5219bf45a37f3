#pragma once

#include "backend/graph/graph.h"

namespace tare {

// For readers, which refuse a graph past the limits before they build it.
Status CheckGraphSize(size_t nodes, size_t values);

// Checks a value's shape and quantization, and that its constants have the sizes these imply.
Status CheckValue(const Graph& graph, const Value& value);

// Checks every id, size, type and attribute, and replaces the declared shapes of computed values, which
// exporters get wrong at times, with inferred ones. Code that is handed a validated graph trusts it.
Status Validate(Graph& graph);

}  // namespace tare
