#include "tools/cli/loader.h"

#include <cstdlib>

#include "runtime/threads.h"
#include "tools/measure/measure.h"
#include "tools/tensors/files.h"

namespace tare::tools {
namespace {

std::string Environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

Result<std::unique_ptr<WeightCache>> OpenCache(const LoadFlags& flags) {
  if (flags.no_cache) return std::make_unique<WeightCache>();
  CacheOptions options{.verify_weights = !flags.no_verify};
  std::string path = flags.cache_path;
  if (path.empty()) {
    TARE_ASSIGN(path, DefaultCachePath());
    (void)MakeFolders(std::filesystem::path(path).parent_path());  // the cache reports what comes of a failure
    options.max_bytes = kDefaultCacheCap;
  }
  options.max_bytes = flags.cache_max_bytes.value_or(options.max_bytes);
  return std::make_unique<WeightCache>(path, options);
}

}  // namespace

Result<std::string> DefaultCachePath() {
  if (std::string path = Environment("TARE_CACHE"); !path.empty()) return path;
  if (const std::string folder = Environment("XDG_CACHE_HOME"); !folder.empty()) return folder + "/tare/weights.cache";
  if (const std::string home = Environment("HOME"); !home.empty()) return home + "/.cache/tare/weights.cache";
  return IoError("there is no default cache, since HOME is not set");
}

Result<Loader> Loader::Open(const ModelFlags& model, const LoadFlags& flags) {
  const Stopwatch stopwatch;
  Loader loader;
  TARE_ASSIGN(loader.model_, ModelFile::Open(model.path, model.data));
  if (Result<std::unique_ptr<WeightCache>> cache = OpenCache(flags); cache.ok()) {
    loader.cache_ = *std::move(cache);
  } else {
    loader.stats_.fallback_reason = cache.status().message();
  }
  TARE_ASSIGN(loader.pool_, StartThreads(flags.threads));
  loader.engine_ = flags.engine.value_or(EngineChoice::kAuto);
  loader.load_ms_ = stopwatch.ms();
  return loader;
}

Result<std::unique_ptr<Executable>> Loader::Load(std::string_view method) {
  const Stopwatch stopwatch;
  TARE_ASSIGN(Graph graph, model_->ReadMethod(method));
  TARE_ASSIGN(auto executable, Compile(std::move(graph), {PickEngine(engine_), cache_.get(), pool_.get()}));
  load_ms_ += stopwatch.ms();
  stats_ += executable->audit().stats;
  return executable;
}

}  // namespace tare::tools
