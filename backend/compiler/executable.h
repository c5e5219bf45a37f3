#pragma once

// What Compile gives. The work is split by how often it changes: weights are bound once, Reshape infers shapes and
// plans the arena when the input shapes change, and Run only sets pointers and calls the steps. So a steady stream of
// runs, such as decoding, allocates and plans nothing.

#include <chrono>
#include <memory>
#include <span>
#include <vector>

#include "backend/compiler/arena.h"
#include "backend/compiler/cache_fill.h"
#include "backend/compiler/state.h"

namespace tare {

// A compiled graph: steps over one arena, with all weights in cache entries. Use from one thread at a time.
class Executable {
 public:
  struct Settings {
    std::shared_ptr<Workspace> workspace;
    pthreadpool_t pool = nullptr;
    uint64_t max_run_bytes = 0;
    bool profile = false;
    size_t nodes_read = 0;
  };

  static Result<std::unique_ptr<Executable>> Bind(Graph graph, Plan plan, CachedWeights weights, Settings settings);
  ~Executable();

  // After the passes, and without the sources of its constants.
  const Graph& graph() const { return graph_; }
  size_t nodes_read() const { return settings_.nodes_read; }
  const Audit& audit() const { return weights_.audit; }
  const std::vector<StepPlan>& steps() const { return plan_.steps; }
  // The time of each step in the last run. Empty unless compiled for profiling.
  std::span<const std::chrono::nanoseconds> step_times() const { return step_times_; }

  // Shapes are in memory order. Free when they are unchanged. After a refusal, the next call starts afresh.
  Status Reshape(std::span<const Shape> input_shapes);
  // Valid after a successful Reshape.
  const Shape& shape(ValueId id) const { return shapes_[id]; }
  const Shape& shape(const Port& port) const { return shape(port.value); }
  uint64_t byte_size(const Port& port) const { return ByteSize(graph_.values[port.value].type, shape(port)); }

  // Buffers hold byte_size() bytes, and need no alignment or padding: nothing past them is read. Outputs may overlap
  // nothing else.
  // Allocates nothing, unless a KV cache grows. A run that fails may have updated some states that are updated in
  // place.
  Status Run(std::span<const void* const> inputs, std::span<void* const> outputs);
  // Told how many of a run's steps are done, before each. Returning false cancels the run.
  std::function<bool(uint64_t done, uint64_t total)> on_run_progress;

  std::span<const StateBuffer> states() const { return states_; }
  // Forgets what earlier runs left behind.
  Status ResetState();
  // These are StepState's functions, applied to all steps.
  size_t PlanSequence(size_t shared, size_t length);
  uint64_t MaxStateBytes(size_t tokens) const;
  Status SaveState(const StateWriter& write) const;
  // After a failure, the state must be reset.
  Status RestoreState(const StateReader& read);

  // Frees what the engines hold besides weights and state. The next Reshape allocates it again, in `workspace`.
  void MoveTo(std::shared_ptr<Workspace> workspace);
  std::span<const WeightCache::Entry> entries() const { return weights_.entries; }

 private:
  // Where a port's bytes go in the arena when kernels cannot use the caller's buffer.
  struct Staging {
    bool is_read_past_end = false;  // at these shapes
    uint64_t offset = 0;
  };
  // An input or output of a node that lies in a port's buffer.
  struct PortOperand {
    size_t staging;
    const Engine* engine;
    const Node* node;
    ValueId value;
  };

  Executable(Graph graph, Plan plan, CachedWeights weights, Settings settings);

  void ListPortOperands();
  // Applies `update` to each state buffer, and records the buffers' new addresses.
  Status UpdateStates(const std::function<Status(StateBuffer&)>& update);
  Status BindSteps();
  Status CheckInputExtents() const;
  Status InferShapes(std::span<const Shape> input_shapes);
  Status PrepareSteps();
  // Decides where a port's bytes are during this run.
  std::byte* Place(const Port& port, const Staging& staging, const void* buffer);

  Graph graph_;
  Plan plan_;
  CachedWeights weights_;
  Settings settings_;
  std::vector<StateBuffer> states_;
  std::vector<std::unique_ptr<StepState>> step_states_;  // by step
  std::vector<std::unique_ptr<Step>> steps_;
  std::vector<std::chrono::nanoseconds> step_times_;

  ArenaLayout layout_;
  std::vector<bool> outside_arena_;  // these four are indexed by ValueId
  std::vector<Shape> shapes_;
  std::vector<uint64_t> offsets_;
  std::vector<std::byte*> addresses_;
  std::vector<int64_t> sizes_;     // the graph's, at these shapes
  std::vector<Staging> stagings_;  // inputs, then outputs
  std::vector<PortOperand> port_operands_;
  uint64_t scratch_offset_ = 0;
  bool is_shaped_ = false;

  std::byte* arena_at_last_run_ = nullptr;
  bool moved_ = true;
};

}  // namespace tare
