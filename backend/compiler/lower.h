#pragma once

#include "backend/graph/graph.h"

namespace tare {

// Rewrites a validated graph into the operators that engines have kernels for, with the same results.
// Afterwards no node is dead, each input is quantized once, and each output has a node that writes it alone.
Status Lower(Graph& graph);

}  // namespace tare
