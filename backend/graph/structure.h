#pragma once

#include "backend/graph/graph.h"

namespace tare {

// All that decides what a graph without state computes, but for the contents of its constants. Sizes count as declared.
Fingerprint FingerprintStructure(const Graph& graph);

}  // namespace tare
