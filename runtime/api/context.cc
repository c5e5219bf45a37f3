// Contexts, and the upkeep of their cache files.

#include "backend/base/cpu_probe.h"
#include "runtime/api/boundary.h"
#include "runtime/api/handles.h"
#include "runtime/options.h"
#include "runtime/threads.h"
#include "runtime/upkeep.h"

namespace tare::api {
namespace {

Result<std::unique_ptr<WeightCache>> OpenCache(const tare_context_options& options) {
  const CacheOptions settings = CacheOptionsFrom(options);
  const tare_file& file = options.cache;
  if (file.kind == TARE_FILE_NONE) return std::make_unique<WeightCache>(settings);
  if (file.kind == TARE_FILE_PATH) {
    TARE_ASSIGN(const std::string path, ReadPath(file));
    return std::make_unique<WeightCache>(path, settings);
  }
  if (file.kind == TARE_FILE_DESCRIPTOR && file.offset == 0 && file.length == 0) {
    return std::make_unique<WeightCache>(DuplicateDescriptor(file.descriptor), settings);
  }
  return BadArgument("a cache must be a path, or the descriptor of a whole file");
}

Result<std::unique_ptr<tare_context>> CreateContext(const tare_context_options* given) {
  TARE_ASSIGN(const tare_context_options options, ReadStruct(given, "tare_context_options"));
  if ((options.flags & ~uint64_t{TARE_CREATE_CACHE_ON_DEMAND | TARE_OPEN_EXISTING_CACHE}) != 0) {
    return Unsupported("tare_context_options sets a flag that Tare ", tare_version(), " does not have");
  }
  TARE_TRY(ProbeCpu());
  auto context = std::make_unique<tare_context>();
  context->log = options.log;
  context->log_user = options.log_user;
  SharedResources& resources = *context->resources;
  TARE_ASSIGN(resources.pool, StartThreads(options.threads));
  TARE_ASSIGN(resources.cache, OpenCache(options));
  if (const std::string& reason = resources.cache->fallback_reason(); !reason.empty()) {
    context->Log(TARE_LOG_WARNING, "weight cache: ", reason);
  }
  return context;
}

template <typename Work>
tare_status WithCache(tare_context* context, const Work& work) {
  return Guard([&] {
    TARE_TRY(Require(context, "the context"));
    return work(*context->resources->cache);
  });
}

}  // namespace
}  // namespace tare::api

using namespace tare;
using namespace tare::api;

tare_status tare_context_create(const tare_context_options* options, tare_context** context) {
  return GuardNew(context, [&] { return CreateContext(options); });
}

void tare_context_close(tare_context* context) { delete context; }

size_t tare_context_threads(const tare_context* context) {
  return context != nullptr ? pthreadpool_get_threads_count(context->resources->pool.get()) : 0;
}

tare_status tare_cache_describe(tare_context* context, tare_cache_info* info) {
  return tare_cache_inspect(context, /*read_entries=*/false, info, nullptr, nullptr);
}

tare_status tare_cache_inspect(tare_context* context, bool read_entries, tare_cache_info* info,
                               tare_damage_callback on_damage, void* user) {
  return WithCache(context, [&](WeightCache& cache) -> Status {
    TARE_TRY(Require(info, "the place for the description"));
    TARE_TRY(CheckStructSize(info->struct_size, "tare_cache_info"));
    TARE_ASSIGN(const CacheInfo found, read_entries ? cache.Verify() : cache.Info());
    for (const std::string& damage : found.damage) {
      if (on_damage != nullptr) on_damage(user, damage.c_str());
    }
    return WriteStruct(ToPublic(found, cache.path().c_str()), info, "tare_cache_info");
  });
}

tare_status tare_cache_verify(tare_context* context) { return WithCache(context, VerifyCache); }

tare_status tare_cache_prune(tare_context* context, uint64_t max_bytes) {
  return WithCache(context, [&](WeightCache& cache) { return PruneCache(cache, max_bytes); });
}

tare_status tare_cache_clear(tare_context* context) {
  return WithCache(context, [](WeightCache& cache) { return cache.Clear(); });
}
