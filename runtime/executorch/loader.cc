#include "runtime/executorch/loader.h"

#include "backend/base/cpu_probe.h"
#include "backend/packed/program_marks.h"
#include "runtime/platform.h"

namespace tare::executorch_host {

using executorch::runtime::BackendOption;

Loader& Loader::OfThisProcess() {
  static Loader& loader = *new Loader;
  return loader;
}

Status Loader::SetOption(Option option) {
  TARE_TRY(Settings().Set(option));
  const MutexLock guard(mutex_);
  std::erase_if(options_, [&](const Option& earlier) { return earlier.key == option.key; });
  options_.push_back(std::move(option));
  return {};
}

Result<Settings> Loader::SettingsWith(executorch::runtime::Span<const BackendOption> for_one_load) {
  TARE_ASSIGN(Settings settings, Settings::FromEnvironment());
  const MutexLock guard(mutex_);
  for (const Option& option : options_) TARE_TRY(settings.Set(option));
  for (const BackendOption& option : for_one_load) TARE_TRY(settings.Set(Option::From(option)));
  return settings;
}

Result<LoadedPayload> Loader::Load(InitContext& context, executorch::runtime::FreeableBuffer& payload) {
  TARE_TRY(ProbeCpu());
  TARE_ASSIGN(const Settings settings, SettingsWith(context.runtime_specs()));
  const Bytes bytes = BytesIn(payload);
  const bool is_packed = PackedPayload::IsIn(bytes);
  const Delegate::NamedDataMap* named = context.get_named_data_map();

  LoadedPayload loaded{.progress = ProgressFor(context)};
  Delegate::Setup setup{.cache = CacheFor(settings.cache_path(), settings, is_packed),
                        .group = GroupFor(context.get_runtime_allocator(), settings.workspace_sharing()),
                        .options = CompileOptionsFrom(settings.options().session)};
  setup.options.pool = HostThreadPool();
  setup.options.profile = context.event_tracer() != nullptr;
  setup.options.progress = loaded.progress->StartPayload();

  if (is_packed) {
    TARE_ASSIGN(loaded.delegate, LoadPacked(named, LoadUnaligned<PackedPayload>(bytes, 0).method, std::move(setup)));
  } else {
    TARE_ASSIGN(Payload read, PayloadDelegate::Read(payload, named));
    TARE_ASSIGN(loaded.delegate, LoadPlain(std::move(read), settings, std::move(setup)));
  }
  TARE_TRY(loaded.progress->FinishPayload());
  return loaded;
}

// A data loader that copies would make a copy for each method, so those of one program share the model.
Result<std::shared_ptr<Delegate>> Loader::LoadPacked(const Delegate::NamedDataMap* named, uint32_t method,
                                                     Delegate::Setup setup) {
  MutexLock guard(mutex_);
  std::shared_ptr<ModelFile> model = packed_models_.Find(named);
  guard.Unlock();
  if (model == nullptr) {
    TARE_ASSIGN(model, OpenPackedModel(named));
    const MutexLock again(mutex_);
    model = packed_models_.FindOrMake(named, [&] { return model; });
  }
  TARE_ASSIGN(std::shared_ptr<Delegate> delegate, PackedMethod::Load(std::move(model), method, std::move(setup)));
  return delegate;
}

Result<std::shared_ptr<Delegate>> Loader::LoadPlain(Payload payload, const Settings& settings, Delegate::Setup setup) {
  const std::optional<Digest> digest = PayloadDelegate::DigestIfWeightless(payload);
  const DelegateKey key(digest.value_or(Digest()), setup.group.get(), setup.cache.get(), setup.options.pool,
                        settings.options().session.engine, setup.options.max_run_bytes, setup.options.profile);
  if (digest) {
    const MutexLock guard(mutex_);
    if (std::shared_ptr<Delegate> existing = delegates_.Find(key)) return existing;
  }
  TARE_ASSIGN(std::shared_ptr<Delegate> delegate, PayloadDelegate::Load(std::move(payload), std::move(setup)));
  if (!digest) return delegate;
  const MutexLock guard(mutex_);
  return delegates_.FindOrMake(key, [&] { return delegate; });
}

std::shared_ptr<SharedCache> Loader::CacheFor(const std::string& path, const Settings& settings,
                                              bool for_packed_model) {
  const tare_context_options& options = settings.options().context;
  const MutexLock guard(mutex_);
  return caches_.FindOrMake({path, options.skip_checksums, options.cache_max_bytes},
                            [&] { return std::make_shared<SharedCache>(path, options, for_packed_model); });
}

std::shared_ptr<WorkspaceGroup> Loader::GroupFor(ModelId model, WorkspaceSharing sharing) {
  const auto fresh = std::make_shared<WorkspaceGroup>();
  const void* key = nullptr;  // of the one group for all models
  if (sharing == WorkspaceSharing::kPerModel) key = model;
  if (sharing == WorkspaceSharing::kNone) key = fresh.get();
  const MutexLock guard(mutex_);
  return groups_.FindOrMake(key, [&] { return std::shared_ptr(fresh); });
}

std::shared_ptr<LoadProgress> Loader::ProgressFor(InitContext& context) {
  const char* method = context.get_method_name();
  const MutexLock guard(mutex_);
  return loads_.FindOrMake({context.get_runtime_allocator(), method != nullptr ? method : ""},
                           [] { return std::make_shared<LoadProgress>(); });
}

std::vector<std::shared_ptr<SharedCache>> Loader::caches() {
  const MutexLock guard(mutex_);
  return caches_.All();
}

Result<std::shared_ptr<SharedCache>> Loader::CacheAt(const char* path) {
  TARE_ASSIGN(const Settings settings, SettingsWith());
  std::vector<std::shared_ptr<SharedCache>> in_use = caches();
  std::erase_if(in_use, [](const auto& cache) { return cache->path.empty(); });

  std::string wanted = path != nullptr ? path : settings.cache_path();
  if (path == nullptr && wanted.empty() && !in_use.empty()) {
    wanted = in_use.front()->path;
    if (in_use.back()->path != wanted) return BadArgument("the loaded models use several cache files, so name one");
  }
  if (wanted.empty()) return BadArgument("no cache file has been named");
  // The one in use knows which entries the loaded models need, and evicts those last.
  const auto found = std::ranges::find(in_use, wanted, &SharedCache::path);
  return found != in_use.end() ? *found : CacheFor(wanted, settings, /*for_packed_model=*/false);
}

Status Loader::ReleaseMemory() {
  MutexLock guard(mutex_);
  const std::vector<std::shared_ptr<WorkspaceGroup>> groups = groups_.All();
  guard.Unlock();
  for (const std::shared_ptr<WorkspaceGroup>& group : groups) group->ReleaseMemoryUnlessBusy();
  platform::ReleaseFreeHeap();
  return {};
}

}  // namespace tare::executorch_host
