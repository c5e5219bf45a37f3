// The backend that ExecuTorch knows as XnnpackBackend: its interface, translated to Tare's terms.

#include <executorch/runtime/backend/interface.h>

#include "backend/formats/versions.h"
#include "backend/packed/program_marks.h"
#include "runtime/executorch/loader.h"
#include "runtime/executorch/stats.h"
#include "runtime/upkeep.h"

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
    case Code::kCancelled:
      return Error::InvalidState;  // ExecuTorch has no code for it
    case Code::kNeedsHost:
    case Code::kCacheBypassed:
    case Code::kContextFull:
      break;
  }
  return Error::Internal;
}

Error Report(const Status& status) {
  RecordFailure(status);
  return ErrorFor(status.code());
}

Status SyncCaches() {
  Status first_failure;
  for (const std::shared_ptr<SharedCache>& cache : Loader::OfThisProcess().caches()) {
    if (Status status = cache->weights->Commit(); first_failure.ok()) first_failure = std::move(status);
  }
  return first_failure;
}

// Keys that are not kept, but do something at once if they are set to true.
constexpr std::pair<std::string_view, Status (*)()> kActions[] = {
    {"save_weight_cache_on_disk", SyncCaches},
    {"tare_release_memory", [] { return Loader::OfThisProcess().ReleaseMemory(); }},
    {"tare_cache_verify", [] { return WithCacheAt(nullptr, VerifyCache); }},
    {"tare_cache_clear", [] { return WithCacheAt(nullptr, std::mem_fn(&WeightCache::Clear)); }},
};

Status SetOrAct(const Option& option) {
  const std::string text = option.ValueAsText();
  if (option.key == "tare_cache_prune") {
    TARE_ASSIGN(const uint64_t max_bytes, ReadSize(text).In(option.key));
    return WithCacheAt(nullptr, [&](WeightCache& cache) { return PruneCache(cache, max_bytes); });
  }
  for (const auto& [key, action] : kActions) {
    if (key != option.key) continue;
    TARE_ASSIGN(const bool is_wanted, ReadSwitch(text).In(key));
    return is_wanted ? action() : Status();
  }
  return Loader::OfThisProcess().SetOption(option);
}

class Backend final : public host::BackendInterface {
 public:
  bool is_available() const override { return true; }

  executorch::runtime::Result<host::DelegateHandle*> init(
      host::BackendInitContext& context, executorch::runtime::FreeableBuffer* payload,
      executorch::runtime::ArrayRef<host::CompileSpec>) const override {
    const SharedBytes bytes{BytesIn(*payload)};
    const Status version = CatchOutOfMemory(
        [&] { return PackedPayload::IsIn(bytes.bytes) ? Status() : CheckPayloadVersion({.view = bytes}); });
    if (!version.ok()) {
      RecordFailure(version);
      return Error::DelegateInvalidCompatibility;  // as from the stock delegate
    }
    const Result<LoadedPayload*> handle = CatchOutOfMemory([&]() -> Result<LoadedPayload*> {
      TARE_ASSIGN(LoadedPayload loaded, Loader::OfThisProcess().Load(context, *payload));
      RecordLoad(loaded.delegate->stats());
      return new LoadedPayload(std::move(loaded));
    });
    if (!handle.ok()) return Report(handle.status());
    return *handle;
  }

  Error execute(host::BackendExecutionContext& context, host::DelegateHandle* handle,
                Delegate::Arguments arguments) const override {
    Delegate& delegate = *static_cast<LoadedPayload*>(handle)->delegate;
    return Report(CatchOutOfMemory([&] { return delegate.Execute(arguments, context.event_tracer()); }));
  }

  void destroy(host::DelegateHandle* handle) const override { delete static_cast<LoadedPayload*>(handle); }

  Error set_option(host::BackendOptionContext&, const Span<BackendOption>& options) override {
    Error first_failure = Error::Ok;
    for (const BackendOption& option : options) {
      const Error error = Report(CatchOutOfMemory([&] { return SetOrAct(Option::From(option)); }));
      if (first_failure == Error::Ok) first_failure = error;
    }
    return first_failure;
  }

  Error get_option(host::BackendOptionContext&, Span<BackendOption>& options) override {
    return Report(CatchOutOfMemory([&]() -> Status {
      TARE_ASSIGN(const Settings settings, Loader::OfThisProcess().SettingsWith());
      for (BackendOption& option : options) settings.Get(option);
      return {};
    }));
  }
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
  return tare::executorch_host::ReportOn(tare::executorch_host::Loader::OfThisProcess().caches());
}

int tare_executorch_is_active(void) {
  using namespace tare::executorch_host;
  return host::get_backend_class(kBackendName) == &TheBackend();
}
