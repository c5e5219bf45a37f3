// Turns payloads into delegates.
//
// ExecuTorch hands over one payload at a time and says little of the model that it belongs to. So the process has one
// Loader, which holds the options and finds what a payload can share with those before it: a cache, working memory, a
// packed model, or a whole delegate. It owns none of these, so all goes when the app closes its last model.
#pragma once

#include <tuple>
#include <vector>

#include "runtime/executorch/load_progress.h"
#include "runtime/executorch/packed_method.h"
#include "runtime/executorch/shared_by_key.h"

namespace tare::executorch_host {

// What ExecuTorch keeps as a delegate's handle.
struct LoadedPayload {
  std::shared_ptr<Delegate> delegate;
  std::shared_ptr<LoadProgress> progress;  // kept for the method's later payloads
};

class Loader {
 public:
  using InitContext = executorch::ET_RUNTIME_NAMESPACE::BackendInitContext;

  // Never destroyed: a host may destroy its models while the process exits.
  static Loader& OfThisProcess();

  // For all later loads. A wrong value changes nothing.
  Status SetOption(Option option);
  // A load's own options go over those set for the process, and those over the environment.
  Result<Settings> SettingsWith(executorch::runtime::Span<const executorch::runtime::BackendOption> for_one_load = {});

  Result<LoadedPayload> Load(InitContext& context, executorch::runtime::FreeableBuffer& payload);

  // Those in use, in order of path.
  std::vector<std::shared_ptr<SharedCache>> caches();
  // The one in use at that path, or else a new one. tare/executorch.h says what a null path means.
  Result<std::shared_ptr<SharedCache>> CacheAt(const char* path);
  Status ReleaseMemory();

 private:
  // The payloads of one model have an allocator in common, and nothing else that a backend can see.
  using ModelId = const void*;
  using CacheId = std::tuple<std::string, bool /*skip_checksums*/, uint64_t /*cache_max_bytes*/>;
  // A transformer has the same few payloads without weights in each of its layers. Those that share a workspace take
  // turns anyway, so one delegate serves all that are equal in these.
  using DelegateKey = std::tuple<Digest, const WorkspaceGroup*, const SharedCache*, pthreadpool_t, tare_engine,
                                 uint64_t /*max_run_bytes*/, bool /*profile*/>;

  std::shared_ptr<SharedCache> CacheFor(const std::string& path, const Settings& settings, bool for_packed_model);
  std::shared_ptr<WorkspaceGroup> GroupFor(ModelId model, WorkspaceSharing sharing);
  std::shared_ptr<LoadProgress> ProgressFor(InitContext& context);
  Result<std::shared_ptr<Delegate>> LoadPacked(const Delegate::NamedDataMap* named, uint32_t method,
                                               Delegate::Setup setup);
  Result<std::shared_ptr<Delegate>> LoadPlain(Payload payload, const Settings& settings, Delegate::Setup setup);

  Mutex mutex_;
  std::vector<Option> options_ TARE_GUARDED_BY(mutex_);  // oldest first, since two keys may name one option
  SharedByKey<CacheId, SharedCache> caches_ TARE_GUARDED_BY(mutex_);
  SharedByKey<const void*, WorkspaceGroup> groups_ TARE_GUARDED_BY(mutex_);
  SharedByKey<std::pair<ModelId, std::string /*method*/>, LoadProgress> loads_ TARE_GUARDED_BY(mutex_);
  SharedByKey<DelegateKey, Delegate> delegates_ TARE_GUARDED_BY(mutex_);
  SharedByKey<const Delegate::NamedDataMap*, ModelFile> packed_models_ TARE_GUARDED_BY(mutex_);
};

template <typename Work>
Status WithCacheAt(const char* path, const Work& work) {
  TARE_ASSIGN(const std::shared_ptr<SharedCache> cache, Loader::OfThisProcess().CacheAt(path));
  return work(*cache->weights);
}

}  // namespace tare::executorch_host
