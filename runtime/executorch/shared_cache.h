#pragma once

#include <span>

#include "backend/cache/weight_cache.h"
#include "runtime/executorch/packed_cache_report.h"
#include "runtime/executorch/settings.h"

namespace tare::executorch_host {

// The cache of all payloads that were loaded with the same settings, and what it has served them.
struct SharedCache {
  SharedCache(std::string file, const tare_context_options& options, bool for_packed_model);

  const std::string path;  // empty without a file
  const std::unique_ptr<WeightCache> weights;
  std::atomic<uint64_t> mapped_bytes = 0;
  std::atomic<uint64_t> heap_bytes = 0;
};

executorch::backends::xnnpack::PackedCacheReport ReportOn(std::span<const std::shared_ptr<SharedCache>> caches);

}  // namespace tare::executorch_host
