#include "tools/cli/app.h"

#include <cstdlib>

#include "tools/tensors/files.h"
#include "tools/tensors/ports.h"

namespace tare::tools {
namespace {

// Evicting beyond this keeps the command's own cache from growing for ever.
constexpr uint64_t kDefaultCacheCap = uint64_t{4} << 30;

std::string Environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

Status Checked(const Expected<>& outcome) {
  return {static_cast<Code>(outcome.error().status), outcome.error().message};
}

Result<Model> OpenModel(const ModelFlags& flags) {
  std::vector<tare_file> data;
  data.reserve(flags.data.size());
  for (const std::string& path : flags.data) data.push_back(tare_path(path.c_str()));
  return Checked(Model::Open(tare_path(flags.path.c_str()), data));
}

Result<Context> OpenContextWithoutCache(const LoadFlags& flags) {
  return Checked(Context::Create({.threads = flags.options.context.threads}));
}

Result<std::string> CachePath(const LoadFlags& flags) {
  if (std::string path = flags.named_cache(); !path.empty()) return path;
  if (const std::string folder = Environment("XDG_CACHE_HOME"); !folder.empty()) return folder + "/tare/weights.cache";
  if (const std::string home = Environment("HOME"); !home.empty()) return home + "/.cache/tare/weights.cache";
  return IoError("there is no default cache, since HOME is not set");
}

Result<App> App::Open(const ModelFlags& flags, const LoadFlags& load) {
  App app;
  TARE_ASSIGN(app.model, OpenModel(flags));
  TARE_ASSIGN(app.about, Checked(app.model.Describe()));

  tare_context_options options = load.options.context;
  const Result<std::string> path = load.no_cache ? std::string() : CachePath(load);
  app.fallback_reason = path.status().message();
  options.cache = path.ok() && !path->empty() ? tare_path(path->c_str()) : tare_file{};
  if (options.cache.kind == TARE_FILE_PATH && !load.given.contains("cache")) {
    (void)MakeFolders(std::filesystem::path(*path).parent_path());  // the cache reports what comes of a failure
    if (options.cache_max_bytes == kCapNotNamed) options.cache_max_bytes = kDefaultCacheCap;
  }
  if (app.about.packed_target != nullptr) options.flags |= TARE_CREATE_CACHE_ON_DEMAND;
  TARE_ASSIGN(app.context, Checked(Context::Create(options)));
  app.options = load.options.session;
  app.options.method = flags.method.c_str();
  return app;
}

void LoadReport::Add(const App& app, const tare_session* session) {
  load_ms_ = app.since_start.ms();
  const tare_stats& stats = *tare_session_stats(session);
  for (const auto count : {&tare_stats::hits, &tare_stats::misses, &tare_stats::mapped_bytes, &tare_stats::heap_bytes,
                           &tare_stats::source_bytes_read, &tare_stats::named_bytes_read, &tare_stats::hashed_bytes,
                           &tare_stats::source_bytes_held}) {
    totals_.*count += stats.*count;
  }
  totals_.peak_source_bytes = std::max(totals_.peak_source_bytes, stats.peak_source_bytes);
  if (fallback_reason_.empty() && stats.fallback_reason != nullptr) fallback_reason_ = stats.fallback_reason;
}

tare_stats LoadReport::stats() const {
  tare_stats stats = totals_;
  if (!fallback_reason_.empty()) stats.fallback_reason = fallback_reason_.c_str();
  return stats;
}

void LoadReport::WarnOfFallback() const {
  if (!fallback_reason_.empty()) Warn("weight cache: ", fallback_reason_);
}

void LoadReport::PrintJsonWith(Json figures) const {
  figures.update(
      {{"threads", threads_}, {"load_ms", load_ms_}, {"memory", ToJson(MemoryUse::Now())}, {"cache", ToJson(stats())}});
  PrintJson(figures);
}

std::string LoadReport::Describe() const {
  return Concat("load     ", FormatMs(load_ms_), "\nmemory   ", tools::Describe(MemoryUse::Now()), "\n",
                tools::Describe(stats()));
}

Result<BoundRun> BoundRun::Bind(Session& session, std::span<const Array> inputs) {
  BoundRun run;
  run.session_ = &session;
  std::vector<tare_shape> shapes;
  for (const Array& input : inputs) {
    shapes.push_back(Dims(std::span(input.shape.begin(), input.shape.end())));
    run.inputs_.push_back(In(input.bytes));
  }
  TARE_TRY(Checked(session.Resize(shapes)));
  for (const tare_port& port : session.outputs()) run.buffers_.push_back(MakeBuffer(port));
  for (Array& buffer : run.buffers_) run.outputs_.push_back(Out(buffer.bytes));
  return run;
}

std::vector<Array> BoundRun::TakeOutputs() && {
  const std::vector<tare_port> ports = session_->outputs();
  for (size_t i = 0; i < ports.size(); ++i) buffers_[i] = FromBuffer(ports[i], std::move(buffers_[i]));
  return std::move(buffers_);
}

}  // namespace tare::tools
