#pragma once

#include <xnnpack.h>

#include <memory>
#include <span>
#include <vector>

#include "backend/graph/graph.h"

namespace tare::xnnpack {

// `what` completes the sentence "XNNPACK could not ...".
Status Check(xnn_status status, std::string_view what);

struct DeleteRuntime {
  void operator()(xnn_runtime_t runtime) const { xnn_delete_runtime(runtime); }
};
using Runtime = std::unique_ptr<xnn_runtime, DeleteRuntime>;

// Where XNNPACK is to find a node's constants. They must stay there until the runtime is created.
struct WeightPointers {
  const void* weights = nullptr;
  const void* scales = nullptr;
  const void* bias = nullptr;
  const float* bias_scales = nullptr;  // checked, never used
};

// An XNNPACK subgraph under construction, in the terms of Tare's graph.
class Subgraph {
 public:
  static constexpr uint32_t kInternal = XNN_INVALID_VALUE_ID;

  static Result<Subgraph> Create(uint32_t external_count);

  // Only the rank is passed on. XNNPACK never shrinks a tensor, so an upper bound would be paid for at every shape.
  Result<uint32_t> DefineActivation(const Value& value, uint32_t external_id = kInternal, uint32_t flags = 0);
  // Appends the ids of the node's weights and bias. Depthwise weights must be [channels, height, width, 1].
  Status DefineWeights(const Graph& graph, const Node& node, const WeightPointers& pointers,
                       std::vector<uint32_t>& ids);
  Status DefineNode(const Graph& graph, const Node& node, std::span<const uint32_t> inputs,
                    std::span<const uint32_t> outputs);

  Result<Runtime> CreateRuntime(xnn_weights_cache_t provider, xnn_workspace_t workspace, pthreadpool_t pool);

 private:
  struct Delete {
    void operator()(xnn_subgraph_t subgraph) const { xnn_delete_subgraph(subgraph); }
  };

  explicit Subgraph(xnn_subgraph_t subgraph) : subgraph_(subgraph) {}

  Result<uint32_t> DefineTensor(const Value& value, const void* data, const void* scales, uint32_t external_id,
                                uint32_t flags);

  std::unique_ptr<xnn_subgraph, Delete> subgraph_;
};

}  // namespace tare::xnnpack
