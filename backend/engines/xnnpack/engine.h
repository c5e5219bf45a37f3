#pragma once

// XNNPACK as an engine, so that whatever ExecuTorch's stock delegate runs, Tare runs. XNNPACK wants to pack weights
// itself, while it creates a runtime. So each node is first packed alone, into the cache (packing.h), and the real
// runtime is then created over placeholders and served those entries (stored_weights.h).

#include "backend/engines/engine.h"

namespace tare {

// Runs every operator that a payload can hold.
const Engine& XnnpackEngine();

}  // namespace tare
