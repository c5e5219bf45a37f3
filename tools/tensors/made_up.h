#pragma once

#include <span>
#include <string>
#include <vector>

#include "backend/graph/graph.h"
#include "tools/tensors/array.h"

namespace tare::tools {

// Seeded inputs for a graph: floats of about 1 in size, and zeros for plain integers, which may be indices.
// `shapes` holds texts such as "4x2048", one for each input, or none to take the largest that the graph allows.
Result<std::vector<Array>> MakeUpInputs(const Graph& graph, std::span<const std::string> shapes);

}  // namespace tare::tools
