#include "runtime/executorch/shared_cache.h"

namespace tare::executorch_host {
namespace {

using namespace executorch::backends::xnnpack;

std::unique_ptr<WeightCache> OpenCache(const std::string& path, const tare_context_options& given,
                                       bool for_packed_model) {
  CacheOptions options = CacheOptionsFrom(given);
  options.read_ahead = true;
  options.create_on_demand = for_packed_model;
  return path.empty() ? std::make_unique<WeightCache>(options) : std::make_unique<WeightCache>(path, options);
}

int64_t& HeapBytesFor(PackedCacheStats& stats, PackedCacheHeapReason reason) {
  return stats.heap_bytes_by_reason[static_cast<size_t>(reason)];
}

PackedCacheStats StatsOf(SharedCache& cache) {
  PackedCacheStats stats;
  const auto heap_bytes = static_cast<int64_t>(cache.heap_bytes);
  if (cache.path.empty()) {
    HeapBytesFor(stats, PackedCacheHeapReason::NotOptedIn) = heap_bytes;
    return stats;
  }
  const Result<CacheInfo> file = cache.weights->Info();
  stats.state = file.ok() ? PackedCacheState::FileBacked : PackedCacheState::HeapFallback;
  stats.file_bytes = file.ok() ? static_cast<int64_t>(file->file_bytes) : 0;
  stats.mapped_bytes = static_cast<int64_t>(cache.mapped_bytes);
  if (heap_bytes != 0 || !file.ok()) {
    stats.failure = file.ok() ? PackedCacheFailure::GrowFailed : PackedCacheFailure::OpenFailed;
  }
  if (heap_bytes != 0) {
    stats.heap_reason = file.ok() ? PackedCacheHeapReason::GrowFailed : PackedCacheHeapReason::NoFileBacking;
    stats.heap_bytes = HeapBytesFor(stats, stats.heap_reason) = heap_bytes;
  }
  return stats;
}

void AddTo(PackedCacheStats& total, const PackedCacheStats& stats) {
  total.state = std::max(total.state, stats.state);
  total.file_bytes += stats.file_bytes;
  total.heap_bytes += stats.heap_bytes;
  total.mapped_bytes += stats.mapped_bytes;
  std::ranges::transform(total.heap_bytes_by_reason, stats.heap_bytes_by_reason, total.heap_bytes_by_reason.begin(),
                         std::plus());
  if (HeapBytesFor(total, stats.heap_reason) > HeapBytesFor(total, total.heap_reason)) {
    total.heap_reason = stats.heap_reason;
  }
}

}  // namespace

SharedCache::SharedCache(std::string file, const tare_context_options& options, bool for_packed_model)
    : path(std::move(file)), weights(OpenCache(path, options, for_packed_model)) {}

PackedCacheReport ReportOn(std::span<const std::shared_ptr<SharedCache>> caches) {
  PackedCacheReport report;
  int64_t most_heap_bytes = -1;
  for (const std::shared_ptr<SharedCache>& cache : caches) {
    const PackedCacheStats stats = StatsOf(*cache);
    if (stats.failure != PackedCacheFailure::None && stats.heap_bytes > most_heap_bytes) {
      most_heap_bytes = stats.heap_bytes;
      report.dominant_fallback = static_cast<int32_t>(report.per_cache.size());
    }
    AddTo(report.aggregate, stats);
    report.per_cache.push_back({cache->path, stats});
  }
  return report;
}

}  // namespace tare::executorch_host
