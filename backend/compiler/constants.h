#pragma once

// What the compiler does about constants before it plans.

#include <pthreadpool.h>

#include "backend/graph/graph.h"

namespace tare {

// Hashes the constants in use whose model does not say what they hash to, and lets one value stand for equal ones.
// Embedding tables take long and have no equals, so they are hashed on other threads while `rewrite` runs.
Status IdentifyConstants(Graph& graph, pthreadpool_t pool, const std::function<Status()>& rewrite);

// Turns what constants alone decide into constants with recipes. Nothing is read or computed until the cache misses.
void FoldConstants(Graph& graph, uint64_t max_run_bytes);

}  // namespace tare
