#pragma once

// Releasing memory and looking after a cache, as both the C API and the ExecuTorch backend do it.

#include <memory>

#include "backend/compiler/executable.h"
#include "tare/tare.h"

namespace tare {

// Drops the resident pages of the cached weights, and leaves the old workspace for an empty one. The executable must
// not be in use. Its next Reshape and run get both back.
void ReleaseMemory(Executable& executable, std::shared_ptr<Workspace> empty);

// Borrows the path.
tare_cache_info ToPublic(const CacheInfo& info, const char* path);
// Damage is a failure that lists it.
Status VerifyCache(WeightCache& cache);
// 0 means no cap.
Status PruneCache(WeightCache& cache, uint64_t max_bytes);

}  // namespace tare
