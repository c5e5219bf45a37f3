#include "backend/compiler/plan.h"

#include <numeric>
#include <unordered_map>

namespace tare {
namespace {

constexpr size_t kNoStep = SIZE_MAX;

Job VerbatimJob(const ConstantSlice& slice) {
  return {.kind = "verbatim", .sources = {slice}, .pack = [](std::span<const SharedBytes> sources, pthreadpool_t) {
            return Block::CopyOf(sources[0].bytes);
          }};
}

void SortAndDeduplicate(std::vector<ValueId>& ids) {
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
}

class Planner {
 public:
  Planner(const Graph& graph, bool merge_nodes)
      : graph_(graph), merge_nodes_(merge_nodes), facts_(graph.values.size()) {
    plan_.storage.resize(graph.values.size());
    std::iota(plan_.storage.begin(), plan_.storage.end(), 0);
    for (const Port& port : graph.outputs) facts_[port.value].is_output = facts_[port.value].holds_output = true;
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
      if (IsQuantized(node.inputs[0])) quantized_[node.inputs[0]].consumers.push_back(i);
    }
    for (size_t i = 0; i < graph_.nodes.size(); ++i) {
      const Node& node = graph_.nodes[i];
      if (engines[i] == nullptr || TryAsView(node)) continue;
      const Engine* engine = engines[i];
      OpenStep(engine);
      if (!IsQuantized(node.inputs[0])) {
        Schedule(node);
        continue;
      }
      // Consumers of a quantized input need nothing else but constants, so they can all run now and share it.
      const Quantized& shared = quantized_[node.inputs[0]];
      Schedule(*shared.convert);
      for (size_t consumer : shared.consumers) {
        if (engines[consumer] != engine) continue;
        Schedule(graph_.nodes[consumer]);
        engines[consumer] = nullptr;
      }
    }
    for (const Port& port : graph_.outputs) Expose(port.value);
    for (StepPlan& step : plan_.steps) {
      SortAndDeduplicate(step.reads);
      SortAndDeduplicate(step.writes);
    }
    return std::move(plan_);
  }

 private:
  struct ValueFacts {
    size_t step = kNoStep;  // that writes it
    bool is_output = false;
    bool holds_output = false;  // its memory is a caller's output buffer
  };
  struct Quantized {
    const Node* convert = nullptr;
    std::vector<size_t> consumers;
  };

  bool IsQuantized(ValueId id) const { return graph_.values[id].type == DataType::kQdint8; }

  void OpenStep(const Engine* engine) {
    if (step_is_open_ && plan_.steps.back().engine == engine) return;
    plan_.steps.push_back({.engine = engine});
    step_is_open_ = merge_nodes_ && engine->merges_nodes();
  }

  // Makes a value's writer put it where others can see it.
  void Expose(ValueId id) {
    if (facts_[id].step != kNoStep) plan_.steps[facts_[id].step].writes.push_back(id);
  }

  void NeedAtRunTime(const Node& node, ValueId id) {
    if (const auto& data = graph_.values[id].data) plan_.needs.push_back({VerbatimJob(*data), &node, id});
    Expose(id);
  }

  bool TryAsView(const Node& node) {
    if (node.op != Op::kReshape && node.op != Op::kCopy) return false;
    const ValueId storage = plan_.storage[node.inputs[0]];
    ValueFacts& memory = facts_[storage];
    if (facts_[node.outputs[0]].is_output) {
      // The writer can fill the caller's buffer directly, unless there is no writer or it fills another.
      if (memory.step == kNoStep || memory.holds_output) return false;
      memory.holds_output = true;
    }
    plan_.storage[node.outputs[0]] = storage;
    NeedAtRunTime(node, node.inputs[0]);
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
      if (facts_[id].step == index) continue;
      step.reads.push_back(id);
      NeedAtRunTime(node, id);
    }
    for (Job& job : jobs) plan_.needs.push_back({std::move(job), &node});
    for (ValueId id : node.outputs) {
      facts_[id].step = index;
      if (node.outputs.size() > 1) Expose(id);  // an unused second output needs memory too
    }
    // XNNPACK does not pass the shape of a second output on to its readers.
    if (node.outputs.size() > 1) step_is_open_ = false;
  }

  const Graph& graph_;
  const bool merge_nodes_;
  Plan plan_;
  std::vector<ValueFacts> facts_;
  std::unordered_map<ValueId, Quantized> quantized_;
  bool step_is_open_ = false;
};

}  // namespace

Result<Plan> MakePlan(const Graph& graph, const EnginePicker& pick_engine, bool merge_nodes) {
  return Planner(graph, merge_nodes).Run(pick_engine);
}

}  // namespace tare
