// The functions of tare/executorch.h.

#include <cstring>

#include "runtime/executorch/loader.h"
#include "runtime/executorch/stats.h"
#include "runtime/upkeep.h"

namespace tare::executorch_host {
namespace {

// Runs the body of an entry point, and keeps its failure for tare_executorch_last_error.
template <typename Work>
tare_status Guard(const Work& work) {
  const Status status = CatchOutOfMemory(work);
  RecordFailure(status);
  return static_cast<tare_status>(status.code());
}

Status SetByName(const char* name, const char* value) {
  if (name == nullptr || value == nullptr) return BadArgument("the option's name or value is null");
  OptionSet trial;
  TARE_TRY(SetOption(trial, name, value).In(name));  // which refuses an unknown name
  return Loader::OfThisProcess().SetOption({Concat(kKeyPrefix, name), std::string(value)});
}

Status Describe(WeightCache& cache, tare_cache_info& info) {
  thread_local std::string path;  // the cache may be closed when the call returns
  TARE_ASSIGN(const CacheInfo found, cache.Info());
  path = cache.path();
  tare_cache_info described = ToPublic(found, path.c_str());
  described.struct_size = info.struct_size;
  std::memcpy(&info, &described, std::min(info.struct_size, sizeof(described)));
  return {};
}

}  // namespace
}  // namespace tare::executorch_host

namespace backend = tare::executorch_host;

const char* tare_executorch_last_error(void) { return backend::LastErrorOfThisThread(); }

void tare_executorch_get_stats(tare_executorch_stats* stats, size_t size) {
  const tare_executorch_stats current = backend::ProcessStats();
  std::memset(stats, 0, size);
  std::memcpy(stats, &current, std::min(size, sizeof(current)));
}

tare_status tare_executorch_set_option(const char* name, const char* value) {
  return backend::Guard([&] { return backend::SetByName(name, value); });
}

void tare_executorch_set_progress(tare_progress_callback progress, void* user) {
  backend::SetProgressCallback(progress, user);
}

tare_status tare_executorch_release_memory(void) {
  return backend::Guard([] { return backend::Loader::OfThisProcess().ReleaseMemory(); });
}

tare_status tare_executorch_cache_describe(const char* path, tare_cache_info* info) {
  return backend::Guard([&] {
    if (info == nullptr || info->struct_size < sizeof(info->struct_size)) {
      return tare::BadArgument("the description needs a place, whose struct_size is sizeof(tare_cache_info)");
    }
    return backend::WithCacheAt(path, [&](tare::WeightCache& cache) { return backend::Describe(cache, *info); });
  });
}

tare_status tare_executorch_cache_verify(const char* path) {
  return backend::Guard([&] { return backend::WithCacheAt(path, tare::VerifyCache); });
}

tare_status tare_executorch_cache_prune(const char* path, uint64_t max_bytes) {
  const auto prune = [&](tare::WeightCache& cache) { return tare::PruneCache(cache, max_bytes); };
  return backend::Guard([&] { return backend::WithCacheAt(path, prune); });
}

tare_status tare_executorch_cache_clear(const char* path) {
  return backend::Guard([&] { return backend::WithCacheAt(path, std::mem_fn(&tare::WeightCache::Clear)); });
}
