// What the compiler asks of an engine.
//
// An engine says which nodes it can run, how their weights become cache entries, and how to run them from those
// entries. It never sees a source buffer outside a packing job, which is how the compiler can assert that nothing
// bypassed the cache. Each engine works around its own limits in Legalize, so they never burden the other engine.
#pragma once

#include <pthreadpool.h>

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backend/base/block.h"
#include "backend/engines/step_state.h"
#include "backend/engines/workspace.h"
#include "backend/graph/editor.h"
#include "backend/packed/stored_layout.h"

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
  // Set if a packed model can hold the entry. `pack` must then also accept a Stripe, a range of output channels, of
  // each source, and return that part of the entry.
  std::optional<StoredLayout> stored;
};

// Nodes of one engine, ready to run. Both spans are indexed by ValueId. Calls hold the workspace's mutex.
class Step {
 public:
  virtual ~Step() = default;

  // Returns how much scratch memory Run needs at these shapes.
  virtual Result<size_t> Reshape(std::span<const Shape> shapes) = 0;
  // `moved` is false when nothing was reshaped and no address changed since the last run.
  virtual Status Run(std::span<std::byte* const> addresses, std::byte* scratch, bool moved) = 0;
};

// All that an engine sees while it binds a step. The graph's constants have no sources by then. A step may keep
// pointers to everything here, with one exception: the vectors in `packed` are freed when Bind returns. The cache
// entries that they point to live as long as the step.
struct StepContext {
  const Graph& graph;
  std::span<const Node* const> nodes;
  std::span<const std::vector<Bytes>> packed;  // per node: the cache entry of each of its jobs
  std::span<const ValueId> reads;              // made elsewhere, or constants stored verbatim
  std::span<const ValueId> writes;             // read outside the step. The engine places its other values itself
  Workspace& workspace;
  pthreadpool_t pool;
  std::unique_ptr<StepState>* state = nullptr;  // what the step keeps between runs. Outlives it, for the next binding
  std::span<const Node* const> producers;       // indexed by ValueId
  const std::vector<int64_t>* sizes = nullptr;  // the graph's, as evaluated for the latest Reshape
};

class Engine {
 public:
  virtual ~Engine() = default;

  virtual std::string_view name() const = 0;
  // Whether it can run the node, as it is or after Legalize. Fails with the reason. It is never asked about a dynamic
  // quantization (a convert to qd8), which runs in the step of each node that reads it.
  virtual Status CanRun(const Graph& graph, const Node& node) const = 0;
  // Gives a value that stands for the node's output, if the engine runs the node only in another form.
  virtual std::optional<ValueId> Legalize(GraphEditor& editor, const Node& node) const = 0;
  // Whether the node that runs next should become part of this step.
  virtual bool Joins(const Graph& graph, std::span<const Node* const> step, const Node& next) const = 0;
  // Whether the node's kernel may load past the end of this input or output, at these shapes of the graph's values.
  // Tare's own buffers are padded for that. A caller's buffer is not, and is then copied to the arena.
  virtual bool ReadsPastEnd(const Graph&, const Node&, ValueId /*operand*/, std::span<const Shape>) const {
    return false;
  }
  // The jobs that pack a node's inputs from FirstWeightInput on, or none if the node reads them at run time.
  // They may refer to the graph and the node.
  virtual std::vector<Job> PackingJobs(const Graph& graph, const Node& node) const = 0;
  virtual Result<std::unique_ptr<Step>> Bind(const StepContext& context) const = 0;
};

}  // namespace tare
