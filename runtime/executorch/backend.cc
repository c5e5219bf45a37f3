// The backend that ExecuTorch knows as XnnpackBackend, and what its payloads share.

#include <executorch/runtime/backend/interface.h>
#include <executorch/runtime/platform/log.h>

#include <map>
#include <mutex>

#include "backend/base/cpu_probe.h"
#include "backend/formats/versions.h"
#include "backend/packed/program_marks.h"
#include "runtime/executorch/packed_method.h"
#include "tare/executorch.h"

// Exported by ExecuTorch, whose wheel leaves out the header.
namespace executorch::extension::threadpool {
__attribute__((visibility("default"))) pthreadpool_t get_pthreadpool();
}

namespace tare::executorch_host {
namespace {

namespace host = executorch::ET_RUNTIME_NAMESPACE;
using executorch::runtime::BackendOption;
using executorch::runtime::Error;
using executorch::runtime::Span;

constexpr const char* kBackendName = "XnnpackBackend";

Error ErrorFor(Code code) {
  switch (code) {
    case Code::kOk:
      return Error::Ok;
    case Code::kBadModel:
      return Error::InvalidProgram;
    case Code::kUnsupported:
      return Error::NotSupported;
    case Code::kBadArgument:
      return Error::InvalidArgument;
    case Code::kIo:
      return Error::AccessFailed;
    case Code::kOutOfMemory:
      return Error::MemoryAllocationFailed;
    default:
      return Error::Internal;
  }
}

template <size_t size>
void CopyText(std::string_view from, char (&to)[size]) {
  to[from.copy(to, size - 1)] = '\0';
}

// Objects that live as long as some payload uses them.
template <typename Key, typename Object>
class SharedByKey {
 public:
  template <typename Make>
  std::shared_ptr<Object> Get(const Key& key, const Make& make) {
    std::erase_if(objects_, [](const auto& item) { return item.second.expired(); });
    std::shared_ptr<Object> object = objects_[key].lock();
    if (object == nullptr) objects_[key] = object = make();
    return object;
  }

  std::shared_ptr<Object> Find(const Key& key) const {
    const auto found = objects_.find(key);
    return found != objects_.end() ? found->second.lock() : nullptr;
  }

  std::vector<std::shared_ptr<Object>> All() const {
    std::vector<std::shared_ptr<Object>> all;
    for (const auto& [key, weak] : objects_) {
      if (std::shared_ptr<Object> object = weak.lock()) all.push_back(std::move(object));
    }
    return all;
  }

 private:
  std::map<Key, std::weak_ptr<Object>> objects_;
};

class Backend final : public host::BackendInterface {
  using Handle = std::shared_ptr<Delegate>;

 public:
  bool is_available() const override { return true; }

  executorch::runtime::Result<host::DelegateHandle*> init(
      host::BackendInitContext& context, executorch::runtime::FreeableBuffer* payload,
      executorch::runtime::ArrayRef<host::CompileSpec>) const override {
    const SharedBytes bytes{{static_cast<const std::byte*>(payload->data()), payload->size()}};
    const bool is_packed = PackedPayload::IsIn(bytes.bytes);
    const Status version =
        CatchOutOfMemory([&] { return is_packed ? Status() : CheckPayloadVersion({.view = bytes}); });
    if (!version.ok()) {
      Report(version);
      return Error::DelegateInvalidCompatibility;  // as from the stock delegate
    }
    const Result<Handle*> handle = CatchOutOfMemory([&]() -> Result<Handle*> {
      TARE_ASSIGN(Handle delegate, is_packed ? LoadPacked(context, LoadUnaligned<PackedPayload>(bytes.bytes, 0))
                                             : Load(context, *payload));
      Count(delegate->stats());
      return new Handle(std::move(delegate));
    });
    if (!handle.ok()) return Report(handle.status());
    return *handle;
  }

  Error execute(host::BackendExecutionContext& context, host::DelegateHandle* handle,
                Delegate::Arguments arguments) const override {
    return Report(
        CatchOutOfMemory([&] { return (*static_cast<Handle*>(handle))->Execute(arguments, context.event_tracer()); }));
  }

  void destroy(host::DelegateHandle* handle) const override { delete static_cast<Handle*>(handle); }

  Error set_option(host::BackendOptionContext&, const Span<BackendOption>& options) override {
    Error first = Error::Ok;
    for (const BackendOption& option : options) {
      const Error error = Report(CatchOutOfMemory([&] { return Set(option); }));
      if (first == Error::Ok) first = error;
    }
    return first;
  }

  Error get_option(host::BackendOptionContext&, Span<BackendOption>& options) override {
    return Report(CatchOutOfMemory([&]() -> Status {
      const std::lock_guard guard(mutex_);
      TARE_ASSIGN(const Settings settings, SettingsWith({}));
      for (BackendOption& option : options) settings.Get(option);
      return {};
    }));
  }

  tare_executorch_stats stats() const {
    const std::lock_guard guard(mutex_);
    return stats_;
  }

  // In order of path.
  std::vector<std::shared_ptr<SharedCache>> caches() const {
    const std::lock_guard guard(mutex_);
    return caches_.All();
  }

 private:
  // A transformer has the same few payloads without weights in each of its layers. Those that share a workspace take
  // turns anyway, so one delegate serves all that are equal in these.
  using DelegateKey = std::tuple<Digest, const Workspace*, const SharedCache*, pthreadpool_t, EngineChoice, bool>;

  // A load's own options go over those set for the process, and those over the environment. Requires `mutex_`.
  Result<Settings> SettingsWith(Span<const BackendOption> for_this_load) const {
    TARE_ASSIGN(Settings settings, Settings::FromEnvironment());
    for (const auto& [key, option] : options_) TARE_TRY(settings.Set(option));
    for (const BackendOption& option : for_this_load) TARE_TRY(settings.Set(option));
    return settings;
  }

  Status Set(const BackendOption& option) {
    if (std::string_view(option.key) == "save_weight_cache_on_disk") {
      const bool* save = std::get_if<bool>(&option.value);
      if (save == nullptr) return BadArgument(option.key, " must be a bool");
      return *save ? CommitCaches() : Status();
    }
    TARE_TRY(Settings().Set(option));
    const std::lock_guard guard(mutex_);
    options_[option.key] = option;
    return {};
  }

  Status CommitCaches() {
    Status first;
    for (const std::shared_ptr<SharedCache>& cache : caches()) {
      if (Status status = cache->weights->Commit(); first.ok()) first = std::move(status);
    }
    return first;
  }

  // Requires `mutex_`.
  std::shared_ptr<SharedCache> CacheFor(const Settings& settings, bool for_packed_model) const {
    return caches_.Get({settings.path_in_use(), settings.verify_weights, settings.cache_max_mib},
                       [&] { return std::make_shared<SharedCache>(settings, for_packed_model); });
  }

  // Requires `mutex_`.
  CompileOptions OptionsFor(const Settings& settings, host::BackendInitContext& context) const {
    CompileOptions options{.pick_engine = PickEngine(settings.engine),
                           .pool = executorch::extension::threadpool::get_pthreadpool(),
                           .profile = context.event_tracer() != nullptr};
    if (settings.workspace_sharing != WorkspaceSharing::kNone) {
      // The payloads of one model have an allocator in common, and nothing else that a backend can see.
      const void* model =
          settings.workspace_sharing == WorkspaceSharing::kPerModel ? context.get_runtime_allocator() : nullptr;
      options.workspace = workspaces_.Get(model, [] { return std::make_shared<Workspace>(); });
    }
    return options;
  }

  // A loader that copies would make a copy for each method, so those of one program share the model.
  Result<Handle> LoadPacked(host::BackendInitContext& context, const PackedPayload& payload) const {
    TARE_TRY(ProbeCpu());
    const Delegate::NamedDataMap* named = context.get_named_data_map();
    std::unique_lock guard(mutex_);
    TARE_ASSIGN(const Settings settings, SettingsWith(context.runtime_specs()));
    CompileOptions options = OptionsFor(settings, context);
    std::shared_ptr<SharedCache> cache = CacheFor(settings, /*for_packed_model=*/true);
    std::shared_ptr<ModelFile> model = packed_models_.Find(named);
    guard.unlock();
    if (model == nullptr) {
      TARE_ASSIGN(model, OpenPackedModel(named));
      const std::lock_guard again(mutex_);
      model = packed_models_.Get(named, [&] { return model; });
    }
    TARE_ASSIGN(Handle method,
                PackedMethod::Load(std::move(model), payload.method, std::move(cache), std::move(options)));
    return method;
  }

  Result<Handle> Load(host::BackendInitContext& context, executorch::runtime::FreeableBuffer& payload) const {
    TARE_TRY(ProbeCpu());
    TARE_ASSIGN(Payload read, PayloadDelegate::Read(payload, context.get_named_data_map()));
    const std::optional<Digest> digest = PayloadDelegate::DigestIfWeightless(read);
    std::unique_lock guard(mutex_);
    TARE_ASSIGN(const Settings settings, SettingsWith(context.runtime_specs()));
    CompileOptions options = OptionsFor(settings, context);
    const std::shared_ptr<SharedCache> cache = CacheFor(settings, /*for_packed_model=*/false);
    const bool is_shareable = digest && options.workspace != nullptr;
    const DelegateKey key(digest.value_or(Digest()), options.workspace.get(), cache.get(), options.pool,
                          settings.engine, options.profile);
    if (Handle existing = is_shareable ? delegates_.Find(key) : nullptr) return existing;
    guard.unlock();

    TARE_ASSIGN(Handle delegate, PayloadDelegate::Load(std::move(read), cache, std::move(options)));
    guard.lock();
    return is_shareable ? delegates_.Get(key, [&] { return delegate; }) : delegate;
  }

  void Count(const CacheStats& load) const {
    const std::lock_guard guard(mutex_);
    ++stats_.payloads;
    stats_.hits += load.hits;
    stats_.misses += load.misses;
    stats_.mapped_bytes += load.mapped_bytes;
    stats_.heap_bytes += load.heap_bytes;
    stats_.source_bytes_read += load.source_bytes_read;
    stats_.named_bytes_read += load.named_bytes_read;
    stats_.source_bytes_held += load.source_bytes_held;
    if (load.fallback_reason.empty() || load.fallback_reason == stats_.fallback_reason) return;
    CopyText(load.fallback_reason, stats_.fallback_reason);
    ET_LOG(Info, "Tare: %s", stats_.fallback_reason);
  }

  Error Report(const Status& status) const {
    if (status.ok()) return Error::Ok;
    ET_LOG(Error, "Tare: %s", status.message().c_str());
    const std::lock_guard guard(mutex_);
    CopyText(status.message(), stats_.last_error);
    return ErrorFor(status.code());
  }

  // ExecuTorch calls a backend through const methods.
  mutable std::mutex mutex_;
  std::map<std::string, BackendOption> options_;
  mutable SharedByKey<std::tuple<std::string, bool, int>, SharedCache> caches_;
  mutable SharedByKey<const void*, Workspace> workspaces_;
  mutable SharedByKey<DelegateKey, Delegate> delegates_;
  mutable SharedByKey<const Delegate::NamedDataMap*, ModelFile> packed_models_;
  mutable tare_executorch_stats stats_{};
};

// Never destroyed: a host may destroy its models while the process exits.
Backend& TheBackend() {
  static Backend& backend = *new Backend;
  return backend;
}

[[maybe_unused]] const Error kRegistration = host::register_backend({kBackendName, &TheBackend()});

}  // namespace
}  // namespace tare::executorch_host

// Weak, so that an app may link the stock delegate too.
__attribute__((weak, visibility("default"))) executorch::backends::xnnpack::PackedCacheReport
executorch::backends::xnnpack::get_packed_cache_report() {
  return tare::executorch_host::ReportOn(tare::executorch_host::TheBackend().caches());
}

int tare_executorch_is_active(void) {
  using namespace tare::executorch_host;
  return host::get_backend_class(kBackendName) == &TheBackend();
}

void tare_executorch_get_stats(tare_executorch_stats* stats, size_t size) {
  const tare_executorch_stats current = tare::executorch_host::TheBackend().stats();
  std::memset(stats, 0, size);
  std::memcpy(stats, &current, std::min(size, sizeof(current)));
}
