#pragma once

#include <executorch/runtime/backend/interface.h>

#include <memory>
#include <vector>

#include "backend/compiler/compile.h"
#include "backend/formats/payload_reader.h"
#include "runtime/executorch/shared_cache.h"
#include "runtime/executorch/trace.h"
#include "runtime/executorch/workspace_group.h"

namespace tare::executorch_host {

// A compiled graph that ExecuTorch calls. Calls may overlap, and wait for each other.
class Delegate {
 public:
  using NamedDataMap = executorch::ET_RUNTIME_NAMESPACE::NamedDataMap;
  using Arguments = executorch::runtime::Span<executorch::runtime::EValue*>;

  // What a delegate is compiled with.
  struct Setup {
    std::shared_ptr<SharedCache> cache;
    std::shared_ptr<WorkspaceGroup> group;
    CompileOptions options;
  };

  virtual ~Delegate();

  const CacheStats& stats() const { return executable_->audit().stats; }
  // `tracer` may be null, and hears of nothing unless the load was for profiling.
  Status Execute(Arguments arguments, executorch::runtime::EventTracer* tracer);

 protected:
  Status Compile(Graph graph, Setup setup);
  // Called with the group's mutex held, which guards all that a run changes, here and in subclasses.
  virtual Status ExecuteLocked(Arguments arguments, executorch::runtime::EventTracer* tracer) = 0;
  Status Run(executorch::runtime::EventTracer* tracer);

  std::shared_ptr<SharedCache> cache_;  // kept open for the payloads that follow, and synced when the last goes
  std::shared_ptr<WorkspaceGroup> group_;
  std::unique_ptr<Executable> executable_;
  Trace trace_;
  // Sized once, so that a run allocates nothing.
  std::vector<Shape> shapes_;
  std::vector<const void*> inputs_;
  std::vector<void*> outputs_;
};

Bytes BytesIn(const executorch::runtime::FreeableBuffer& buffer);

// The host hands a buffer over only whole.
Result<SharedBytes> ReadNamedData(const Delegate::NamedDataMap& map, std::string_view name);

// One of XNNPACK's payloads, and the translation of ExecuTorch's tensors to and from it.
class PayloadDelegate final : public Delegate {
 public:
  // Frees `buffer` as soon as nothing more is needed from it.
  static Result<Payload> Read(executorch::runtime::FreeableBuffer& buffer, const NamedDataMap* named);
  // Equal for payloads that one delegate can serve. Their bytes differ all the same, by their debug handles.
  static std::optional<Digest> DigestIfWeightless(const Payload& payload);
  static Result<std::unique_ptr<PayloadDelegate>> Load(Payload read, Setup setup);

 private:
  Status ExecuteLocked(Arguments arguments, executorch::runtime::EventTracer* tracer) override;

  std::vector<uint32_t> input_arguments_;
  std::vector<uint32_t> output_arguments_;
};

}  // namespace tare::executorch_host
