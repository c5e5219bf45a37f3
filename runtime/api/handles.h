#pragma once

#include <map>
#include <memory>
#include <unordered_set>

#include "backend/base/mutex.h"
#include "backend/base/thread_pool.h"
#include "backend/cache/weight_cache.h"
#include "backend/formats/model_file.h"
#include "tare/tare.h"

namespace tare::api {

// The part of a context that lives as long as any of its sessions.
struct SharedResources {
  std::unique_ptr<WeightCache> cache;
  ThreadPool pool;

  Mutex mutex;
  std::unordered_set<tare_session*> sessions TARE_GUARDED_BY(mutex);
};

}  // namespace tare::api

// NOLINTBEGIN(readability-identifier-naming)

struct tare_context {
  std::shared_ptr<tare::api::SharedResources> resources = std::make_shared<tare::api::SharedResources>();
  tare_log_callback log = nullptr;
  void* log_user = nullptr;

  template <typename... Parts>
  void Log(tare_log_level level, const Parts&... parts) const {
    if (log != nullptr) log(log_user, level, tare::Concat(parts...).c_str());
  }
};

struct tare_model {
  std::unique_ptr<tare::ModelFile> file;

  mutable tare::Mutex mutex;
  mutable std::map<size_t, std::vector<tare_port>> inputs TARE_GUARDED_BY(mutex);  // by method, once asked for
};

// NOLINTEND(readability-identifier-naming)
