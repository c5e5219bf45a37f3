#pragma once

#include <vector>

#include "backend/cache/weight_cache.h"
#include "backend/compiler/audit.h"
#include "backend/compiler/plan.h"
#include "backend/compiler/progress.h"

namespace tare {

struct CachedWeights {
  std::vector<WeightCache::Entry> entries;  // one for each ConstantUse
  Audit audit;
};

// Finds each use's entry in the packed model, if there is one, or in the cache; or else packs and stores it. Takes the
// constants' sources and releases them. Progress counts the source bytes to pack. Entries stored before a
// cancellation stay stored.
Result<CachedWeights> CacheConstants(std::vector<Constant>& constants, std::span<const ConstantUse> uses,
                                     WeightCache& cache, pthreadpool_t pool, const Progress& progress,
                                     const PackedFile* model = nullptr);

// The assertion: every constant that a node uses, scales included, is in an entry made for that node,
// and no source buffer is still held. Fails with the name of the buffer.
Status AssertEverythingCached(const Graph& graph, std::span<const ConstantUse> uses, const CachedWeights& weights);

}  // namespace tare
