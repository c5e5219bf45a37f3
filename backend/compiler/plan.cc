#include "backend/compiler/plan.h"

#include <numeric>
#include <unordered_map>

#include "backend/compiler/state.h"
#include "backend/graph/editor.h"

namespace tare {
namespace {

constexpr size_t kNoStep = SIZE_MAX;

Job VerbatimJob(const Value& value) {
  const uint8_t alignment = value.type == DataType::kInt64 || value.type == DataType::kFp64 ? 8 : 4;
  return {.kind = "verbatim",
          .sources = {*value.data},
          .pack = [](std::span<const SharedBytes> sources, pthreadpool_t) { return Block::CopyOf(sources[0].bytes); },
          .stored = StoredLayout{.channels = value.data->size, .whole_sources = 1, .alignment = alignment}};
}

class Planner {
 public:
  Planner(const Graph& graph, bool merge_nodes)
      : graph_(graph), merge_nodes_(merge_nodes), infos_(graph.values.size()), in_place_(graph.values.size()) {
    plan_.storage.resize(graph.values.size());
    std::iota(plan_.storage.begin(), plan_.storage.end(), 0);
    plan_.producers.resize(graph.values.size());
    for (const Node& node : graph.nodes) plan_.producers[node.outputs[0]] = &node;
    plan_.states_in_place = FindUpdatesInPlace(graph, plan_.producers, in_place_);
    const auto give_buffer = [this](ValueId id) { infos_[id].is_output = infos_[id].holds_output = true; };
    for (const Port& port : graph.outputs) give_buffer(port.value);
    for (size_t i = 0; i < graph.states.size(); ++i) {
      const auto [before, after, initial] = graph.states[i];
      if (!plan_.states_in_place[i]) give_buffer(after);
      if (initial) plan_.uses.push_back({VerbatimJob(graph.values[*initial]), nullptr, initial});
    }
  }

  Result<Plan> Run(const EnginePicker& pick_engine) && {
    std::vector<const Engine*> engines(graph_.nodes.size());
    for (size_t i = 0; i < graph_.nodes.size(); ++i) {
      const Node& node = graph_.nodes[i];
      if (IsQuantized(node.outputs[0])) {
        quantized_[node.outputs[0]].convert = &node;
        continue;
      }
      TARE_ASSIGN(engines[i], pick_engine(graph_, node).In(node));
      if (ReadsQuantized(node)) quantized_[node.inputs[0]].consumers.push_back(i);
    }
    for (size_t i = 0; i < graph_.nodes.size(); ++i) {
      const Node& node = graph_.nodes[i];
      if (engines[i] == nullptr || TryAsView(node)) continue;
      const Engine* engine = engines[i];
      if (!ReadsQuantized(node)) {
        OpenStep(engine, node);
        Schedule(node);
        continue;
      }
      // Consumers of a quantized input need nothing else but constants, so they can all run now and share it.
      const Quantized& shared = quantized_[node.inputs[0]];
      OpenStep(engine, *shared.convert);
      Schedule(*shared.convert);
      for (size_t consumer : shared.consumers) {
        if (engines[consumer] != engine) continue;
        Schedule(graph_.nodes[consumer]);
        engines[consumer] = nullptr;
      }
    }
    ForEachResult(graph_, [this](ValueId id) { Expose(id); });
    for (StepPlan& step : plan_.steps) {
      SortAndDeduplicate(step.reads);
      SortAndDeduplicate(step.writes);
    }
    return std::move(plan_);
  }

 private:
  struct ValueInfo {
    size_t step = kNoStep;  // that writes it
    bool is_output = false;
    bool holds_output = false;  // its memory is a caller's output buffer, or a state's next contents
  };
  struct Quantized {
    const Node* convert = nullptr;
    std::vector<size_t> consumers;
  };

  bool IsQuantized(ValueId id) const { return graph_.values[id].type == DataType::kQdint8; }
  bool ReadsQuantized(const Node& node) const { return !node.inputs.empty() && IsQuantized(node.inputs[0]); }

  void OpenStep(const Engine* engine, const Node& next) {
    if (step_is_open_ && plan_.steps.back().engine == engine && engine->Joins(graph_, plan_.steps.back().nodes, next))
      return;
    plan_.steps.push_back({.engine = engine});
    step_is_open_ = merge_nodes_;
  }

  // Makes a value's writer put it where others can see it.
  void Expose(ValueId id) {
    if (infos_[id].step != kNoStep) plan_.steps[infos_[id].step].writes.push_back(id);
  }

  void ReadAtRunTime(const Node& node, ValueId id) {
    if (graph_.values[id].is_constant()) plan_.uses.push_back({VerbatimJob(graph_.values[id]), &node, id});
    Expose(id);
  }

  bool TryAsView(const Node& node) {
    if (!AliasesInput(node.op)) return false;
    const ValueId storage = plan_.storage[node.inputs[0]];
    ValueInfo& memory = infos_[storage];
    if (infos_[node.outputs[0]].is_output) {
      // The writer can fill the caller's buffer directly, unless there is no writer or it fills another.
      if (memory.step == kNoStep || memory.holds_output) return false;
      memory.holds_output = true;
    }
    plan_.storage[node.outputs[0]] = storage;
    ReadAtRunTime(node, node.inputs[0]);
    // An engine cannot know that two of its operands are one, so writer and readers go in different steps.
    if (memory.step == plan_.steps.size() - 1) step_is_open_ = false;
    return true;
  }

  void Schedule(const Node& node) {
    const size_t index = plan_.steps.size() - 1;
    StepPlan& step = plan_.steps.back();
    step.nodes.push_back(&node);
    std::vector<Job> jobs;
    if (!IsQuantized(node.outputs[0])) jobs = step.engine->PackingJobs(graph_, node);
    for (ValueId id : std::span(node.inputs).first(jobs.empty() ? node.inputs.size() : FirstWeightInput(node.op))) {
      if (infos_[id].step == index) continue;
      step.reads.push_back(id);
      ReadAtRunTime(node, id);
    }
    for (Job& job : jobs) plan_.uses.push_back({std::move(job), &node});
    for (ValueId id : node.outputs) {
      infos_[id].step = index;
      if (in_place_[id]) plan_.storage[id] = plan_.storage[node.inputs[0]];
      if (node.outputs.size() > 1) Expose(id);  // an unused second output needs memory too
    }
    // XNNPACK does not pass the shape of a second output on to its readers.
    if (node.outputs.size() > 1) step_is_open_ = false;
  }

  const Graph& graph_;
  const bool merge_nodes_;
  Plan plan_;
  std::vector<ValueInfo> infos_;
  std::vector<bool> in_place_;  // for each value: it is written over the state that it updates
  std::unordered_map<ValueId, Quantized> quantized_;
  bool step_is_open_ = false;
};

}  // namespace

Op KindOf(const Graph& graph, const StepPlan& step) {
  for (size_t i = 0; i + 1 < step.nodes.size(); ++i) {
    const Node& node = *step.nodes[i];
    if (node.op == Op::kConvert && graph.output(node).type == DataType::kQdint8) return step.nodes[i + 1]->op;
  }
  return step.nodes[0]->op;
}

Result<Plan> MakePlan(const Graph& graph, const EnginePicker& pick_engine, bool merge_nodes) {
  return Planner(graph, merge_nodes).Run(pick_engine);
}

}  // namespace tare
