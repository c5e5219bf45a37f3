#pragma once

#include <functional>
#include <vector>

#include "backend/cache/weight_cache.h"
#include "backend/compiler/audit.h"
#include "backend/compiler/plan.h"

namespace tare {

// Told how many of the source bytes to pack are done: first 0, and then after each entry. Calls come from packing
// threads, one at a time. Returning false cancels the load; what was stored stays stored.
using Progress = std::function<bool(uint64_t done_bytes, uint64_t total_bytes)>;

struct CachedWeights {
  std::vector<WeightCache::Entry> entries;  // by need
  Audit audit;
};

// Finds each need's entry in the cache, or packs and stores it. Takes the constants' sources and releases them.
Result<CachedWeights> CacheConstants(std::vector<Constant>& constants, std::span<const Need> needs, WeightCache& cache,
                                     pthreadpool_t pool, const Progress& progress);

// The assertion: every constant that a node uses, scales included, is in an entry made for that node,
// and no source buffer is still held. Fails with the name of the buffer.
Status AssertEverythingCached(const Graph& graph, std::span<const Need> needs, const CachedWeights& weights);

}  // namespace tare
