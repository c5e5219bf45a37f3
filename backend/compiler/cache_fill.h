#pragma once

#include <vector>

#include "backend/cache/weight_cache.h"
#include "backend/compiler/audit.h"
#include "backend/compiler/plan.h"
#include "backend/compiler/progress.h"

namespace tare {

struct CachedWeights {
  std::vector<WeightCache::Entry> entries;  // by need
  Audit audit;
};

// Finds each need's entry in the packed model, if there is one, or in the cache; or else packs and stores it. Takes the
// constants' sources and releases them. Progress is of the source bytes to pack, and what was stored before a
// cancellation stays stored.
Result<CachedWeights> CacheConstants(std::vector<Constant>& constants, std::span<const Need> needs, WeightCache& cache,
                                     pthreadpool_t pool, const Progress& progress, const PackedFile* model = nullptr);

// The assertion: every constant that a node uses, scales included, is in an entry made for that node,
// and no source buffer is still held. Fails with the name of the buffer.
Status AssertEverythingCached(const Graph& graph, std::span<const Need> needs, const CachedWeights& weights);

}  // namespace tare
