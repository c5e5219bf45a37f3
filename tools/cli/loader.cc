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

}  // namespace

Result<std::string> DefaultCachePath() {
  if (std::string path = Environment("TARE_CACHE"); !path.empty()) return path;
  if (const std::string folder = Environment("XDG_CACHE_HOME"); !folder.empty()) return folder + "/tare/weights.cache";
  if (const std::string home = Environment("HOME"); !home.empty()) return home + "/.cache/tare/weights.cache";
  return IoError("there is no default cache, since HOME is not set");
}

CacheChoice ChooseCache(const LoadFlags& flags) {
  if (flags.no_cache) return {};
  if (!flags.cache_path.empty()) return {flags.cache_path, flags.cache_max_bytes.value_or(cache::kUnlimited)};
  const Result<std::string> path = DefaultCachePath();
  if (!path.ok()) return {.fallback_reason = path.status().message()};
  (void)MakeFolders(std::filesystem::path(*path).parent_path());  // the cache reports what comes of a failure
  return {*path, flags.cache_max_bytes.value_or(kDefaultCacheCap)};
}

Result<Loader> Loader::Open(const ModelFlags& model, const LoadFlags& flags) {
  const Stopwatch stopwatch;
  Loader loader;
  TARE_ASSIGN(loader.model_, ModelFile::Open(model.path, model.data));
  const CacheChoice choice = ChooseCache(flags);
  const CacheOptions options{.max_bytes = choice.max_bytes,
                             .verify_weights = !flags.no_verify,
                             .create_on_demand = loader.model_->packed() != nullptr};
  loader.cache_ =
      choice.path.empty() ? std::make_unique<WeightCache>() : std::make_unique<WeightCache>(choice.path, options);
  loader.stats_.fallback_reason = choice.fallback_reason;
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
