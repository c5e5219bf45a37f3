#pragma once

#include <xnnpack.h>

#include <map>
#include <memory>
#include <span>
#include <tuple>
#include <vector>

#include "backend/graph/graph.h"

namespace tare::xnnpack {

// `what` completes the sentence "XNNPACK could not ...".
Status Check(xnn_status status, std::string_view what);

struct DeleteRuntime {
  void operator()(xnn_runtime_t runtime) const { xnn_delete_runtime(runtime); }
};
using Runtime = std::unique_ptr<xnn_runtime, DeleteRuntime>;

// The first input of one of the graph's nodes or, if that is qd8, the value that it was converted from.
ValueId UnquantizedInput(const Graph& graph, const Node& node);

// Whether XNNPACK is given the node's 4-bit weights as 8-bit ones, for want of a kernel.
bool WidensWeights(const Graph& graph, const Node& node);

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
  // The first input of a node with packed weights, made from `source`, the id of its UnquantizedInput. Later XNNPACKs
  // choose a layout by what feeds the node, so it must be fed alike when packed alone and when bound among others.
  Result<uint32_t> DefineFeed(const Graph& graph, const Node& node, uint32_t source);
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
  Result<uint32_t> Apply(const Graph& graph, const Node& node, uint32_t input, const Value& output);

  std::unique_ptr<xnn_subgraph, Delete> subgraph_;
  // By input, operator and padding. Operators of different kinds may want qd8 in different forms.
  std::map<std::tuple<ValueId, Op, bool>, uint32_t> feeds_;
};

}  // namespace tare::xnnpack
