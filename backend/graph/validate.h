#pragma once

#include <span>

#include "backend/graph/graph.h"

namespace tare {

// For readers, which refuse a graph past the limits before they build it.
Status CheckGraphSize(size_t nodes, size_t values);

// Checks a value's shape and quantization, and that its constants have the sizes these imply.
Status CheckValue(const Graph& graph, const Value& value);

// Checks all of a node that holds at any shape: operand counts and ids, attributes, limits and types.
// Requires values that passed CheckValue.
Status CheckNode(const Graph& graph, const Node& node);

// The shape of a node's outputs, given every value's shape and the evaluated sizes. Fails, naming the node, if its
// inputs do not fit it or each other. Engines trust any shape that passes. Requires a node that passed CheckNode.
Result<Shape> InferShape(const Node& node, std::span<const Shape> shapes, std::span<const int64_t> sizes = {});

// Checks every id, size, type and attribute, and replaces the declared shapes of computed values, which
// exporters get wrong at times, with inferred ones. Code that is handed a validated graph trusts it.
Status Validate(Graph& graph);

}  // namespace tare
