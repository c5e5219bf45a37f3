#pragma once

#include <executorch/runtime/backend/interface.h>

#include <memory>
#include <mutex>
#include <vector>

#include "backend/compiler/compile.h"
#include "backend/formats/payload_reader.h"
#include "runtime/executorch/shared_cache.h"
#include "runtime/executorch/trace.h"

namespace tare::executorch_host {

// A compiled graph that ExecuTorch calls. Runs may overlap, and take turns.
class Delegate {
 public:
  using NamedDataMap = executorch::ET_RUNTIME_NAMESPACE::NamedDataMap;
  using Arguments = executorch::runtime::Span<executorch::runtime::EValue*>;

  virtual ~Delegate() = default;

  const CacheStats& stats() const { return executable_->audit().stats; }
  // `tracer` may be null, and hears of nothing unless the load was for profiling.
  virtual Status Execute(Arguments arguments, executorch::runtime::EventTracer* tracer) = 0;

 protected:
  Status Compile(Graph graph, std::shared_ptr<SharedCache> cache, CompileOptions options);
  Status Run(executorch::runtime::EventTracer* tracer);

  std::shared_ptr<SharedCache> cache_;  // kept open for the payloads that follow, and synced when the last goes
  std::mutex mutex_;                    // guards the rest
  std::unique_ptr<Executable> executable_;
  Trace trace_;
  // Sized once, so that a run allocates nothing.
  std::vector<Shape> shapes_;
  std::vector<const void*> inputs_;
  std::vector<void*> outputs_;
};

// The host hands a buffer over only whole.
Result<SharedBytes> ReadNamedData(const Delegate::NamedDataMap& map, std::string_view name);

// One of XNNPACK's payloads, and the translation of ExecuTorch's tensors to and from it.
class PayloadDelegate final : public Delegate {
 public:
  // Frees `buffer` as soon as nothing more is needed from it.
  static Result<Payload> Read(executorch::runtime::FreeableBuffer& buffer, const NamedDataMap* named);
  // Equal for payloads that one delegate can serve. Their bytes differ all the same, by their debug handles.
  static std::optional<Digest> DigestIfWeightless(const Payload& payload);
  static Result<std::unique_ptr<PayloadDelegate>> Load(Payload read, std::shared_ptr<SharedCache> cache,
                                                       CompileOptions options);

  Status Execute(Arguments arguments, executorch::runtime::EventTracer* tracer) override;

 private:
  std::vector<uint32_t> input_arguments_;
  std::vector<uint32_t> output_arguments_;
};

}  // namespace tare::executorch_host
