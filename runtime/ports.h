#pragma once

// A graph's inputs and outputs as its caller sees them: in logical order, and of rank 0 if they are scalars.

#include <string>

#include "backend/graph/graph.h"

namespace tare {

Shape LogicalShape(const Port& port, const Shape& in_memory);

// "fp32 [<=512, 2048]"
std::string DescribePort(const Graph& graph, const Port& port);

// The shape in memory of an input with this logical shape, if the model allows it.
Result<Shape> AcceptInputShape(const Graph& graph, size_t input, const Shape& logical);

}  // namespace tare
