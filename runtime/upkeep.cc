#include "runtime/upkeep.h"

#include "runtime/options.h"
#include "runtime/platform.h"

namespace tare {

void ReleaseMemory(Executable& executable, std::shared_ptr<Workspace> empty) {
  for (const WeightCache::Entry& entry : executable.entries()) {
    if (entry->mapped) platform::ReleaseFilePages(entry->data.bytes);
  }
  executable.MoveTo(std::move(empty));
}

tare_cache_info ToPublic(const CacheInfo& info, const char* path) {
  return {.file_bytes = info.file_bytes,
          .entries = info.entries,
          .entry_bytes = info.entry_bytes,
          .synced_bytes = info.synced_bytes,
          .path = path};
}

Status VerifyCache(WeightCache& cache) {
  TARE_ASSIGN(const CacheInfo found, cache.Verify());
  return found.damage.empty() ? Status() : IoError(found.path, " is damaged: ", Join(found.damage, "; "));
}

Status PruneCache(WeightCache& cache, uint64_t max_bytes) { return cache.Prune(CapOrUnlimited(max_bytes)); }

}  // namespace tare
