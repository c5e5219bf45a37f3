#include "tools/cli/app.h"

#include "tools/cli/loader.h"

namespace tare::tools {

Status Checked(tare_status status) {
  return status == TARE_OK ? Status() : Status(static_cast<Code>(status), tare_last_error());
}

Result<App> App::Open(const ModelFlags& flags, const LoadFlags& load) {
  App app;
  std::vector<tare_file> data;
  data.reserve(flags.data.size());
  for (const std::string& path : flags.data) data.push_back(tare_path(path.c_str()));
  Expected<Model> model = Model::Open(tare_path(flags.path.c_str()), data);
  TARE_TRY(Checked(model));
  app.model = *std::move(model);

  const CacheChoice cache = ChooseCache(load);
  Expected<Context> context =
      Context::Create({.threads = load.threads,
                       .cache = cache.path.empty() ? tare_file{} : tare_path(cache.path.c_str()),
                       .skip_checksums = load.no_verify,
                       .cache_max_bytes = cache.max_bytes,
                       .flags = TARE_CREATE_CACHE_ON_DEMAND});
  TARE_TRY(Checked(context));
  app.context = *std::move(context);
  app.fallback_reason = cache.fallback_reason;
  app.options = {.struct_size = sizeof(tare_session_options),
                 .method = flags.method.c_str(),
                 .engine = static_cast<tare_engine>(load.engine.value_or(EngineChoice::kAuto))};
  return app;
}

LoadReport::LoadReport(const App& app, const tare_session* session)
    : load_ms_(app.since_start.ms()), threads_(app.context.threads()) {
  const tare_stats& stats = *tare_session_stats(session);
  stats_ = {.hits = stats.hits,
            .misses = stats.misses,
            .mapped_bytes = stats.mapped_bytes,
            .heap_bytes = stats.heap_bytes,
            .source_bytes_read = stats.source_bytes_read,
            .hashed_bytes = stats.hashed_bytes,
            .source_bytes_held = stats.source_bytes_held,
            .peak_source_bytes = stats.peak_source_bytes,
            .fallback_reason = stats.fallback_reason != nullptr ? stats.fallback_reason : app.fallback_reason};
  WarnOfFallback(stats_);
}

void LoadReport::PrintJsonWith(Json figures) const {
  figures.update(
      {{"threads", threads_}, {"load_ms", load_ms_}, {"memory", ToJson(MemoryUse::Now())}, {"cache", ToJson(stats_)}});
  PrintJson(figures);
}

std::string LoadReport::Describe() const {
  return Concat("load     ", FormatMs(load_ms_), "\nmemory   ", tools::Describe(MemoryUse::Now()), "\n",
                tools::Describe(stats_));
}

}  // namespace tare::tools
