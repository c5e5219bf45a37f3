#pragma once

#include <pthreadpool.h>

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backend/base/block.h"
#include "backend/engines/workspace.h"
#include "backend/graph/graph.h"

namespace tare {

// How to make one cache entry. Its key is made of `layout`, `packer` and the contents of `sources`,
// so `pack` must depend on nothing else.
struct Job {
  std::string kind;  // for the audit
  Digest layout;     // shapes, types, attributes: what the model decides
  Digest packer;     // the packing code's version and the CPU features it heeds: what an upgrade changes
  std::vector<ConstantSlice> sources;
  // Gets one buffer per source, and must not keep any. The pool may be null.
  std::function<Result<Block>(std::span<const SharedBytes> sources, pthreadpool_t pool)> pack;
};

// Nodes of one engine, ready to run. Both spans are indexed by value. Calls hold the workspace's mutex.
class Step {
 public:
  virtual ~Step() = default;

  // Returns how much scratch memory Run needs at these shapes.
  virtual Result<size_t> Reshape(std::span<const Shape> shapes) = 0;
  // `moved` is false when nothing was reshaped and no address changed since the last run.
  virtual Status Run(std::span<std::byte* const> addresses, std::byte* scratch, bool moved) = 0;
};

// All that an engine sees while it binds a step. The graph's constants have no sources by then. Only the lists of
// entries do not outlive the step.
struct StepContext {
  const Graph& graph;
  std::span<const Node* const> nodes;
  std::span<const std::vector<Bytes>> packed;  // per node: the cache entry of each of its jobs
  std::span<const ValueId> reads;              // made elsewhere, or constants stored verbatim
  std::span<const ValueId> writes;             // wanted elsewhere; the step's other values are its own business
  Workspace& workspace;
  pthreadpool_t pool;
  std::shared_ptr<void>* state = nullptr;  // what the step keeps between runs. Outlives it, for the next binding
};

class Engine {
 public:
  virtual ~Engine() = default;

  virtual std::string_view name() const = 0;
  // Fails with the reason. A convert to qd8 is never asked about: it goes with each of its consumers.
  virtual Status CanRun(const Graph& graph, const Node& node) const = 0;
  // Whether consecutive nodes should share a step.
  virtual bool merges_nodes() const = 0;
  // The jobs that pack a node's inputs from FirstWeightInput on, or none if the node reads them at run time.
  // They may refer to the graph and the node.
  virtual std::vector<Job> PackingJobs(const Graph& graph, const Node& node) const = 0;
  virtual Result<std::unique_ptr<Step>> Bind(const StepContext& context) const = 0;
};

}  // namespace tare
