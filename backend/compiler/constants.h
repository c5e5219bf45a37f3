#pragma once

// What the compiler does about constants before it plans.

#include <pthreadpool.h>

#include "backend/graph/graph.h"

namespace tare {

// Hashes each constant that the model has no hash for, and merges equal ones. Large ones, such as embedding tables, are
// slow to hash and never duplicated, so other threads hash them while `rewrite` runs.
Status IdentifyConstants(Graph& graph, pthreadpool_t pool, const std::function<Status()>& rewrite);

// Constant folding, done lazily: each result becomes a constant with a Recipe, which runs only if the cache misses.
void FoldConstants(Graph& graph, uint64_t max_run_bytes);

}  // namespace tare
