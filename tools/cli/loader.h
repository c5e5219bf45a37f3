#pragma once

#include <memory>
#include <string>

#include "backend/base/thread_pool.h"
#include "backend/formats/model_file.h"
#include "tools/cli/commands.h"

namespace tare::tools {

// The file in the user's cache folder, or TARE_CACHE if that is set.
Result<std::string> DefaultCachePath();

struct CacheChoice {
  std::string path;  // empty: pack into memory
  uint64_t max_bytes = cache::kUnlimited;
  std::string fallback_reason;  // why there is no path, if one was wanted
};
CacheChoice ChooseCache(const LoadFlags& flags);

// A model file with the cache and threads that the flags ask for.
class Loader {
 public:
  static Result<Loader> Open(const ModelFlags& model, const LoadFlags& flags);

  const ModelFile& model() const { return *model_; }
  Result<std::unique_ptr<Executable>> Load(std::string_view method);

  // Totals so far, with opening the model and the cache.
  double load_ms() const { return load_ms_; }
  const CacheStats& stats() const { return stats_; }

 private:
  std::unique_ptr<ModelFile> model_;
  std::unique_ptr<WeightCache> cache_;
  ThreadPool pool_;
  EngineChoice engine_ = EngineChoice::kAuto;
  double load_ms_ = 0;
  CacheStats stats_;
};

}  // namespace tare::tools
