#include "runtime/api/profile.h"

#include <algorithm>

#include "runtime/api/boundary.h"

namespace tare::api {
namespace {

bool Contains(const std::vector<ValueId>& ids, ValueId id) { return std::ranges::find(ids, id) != ids.end(); }

// The values of a step, without those that only pass between its nodes.
struct Border {
  std::vector<ValueId> inputs, outputs;
};

Border BorderOf(const StepPlan& step) {
  Border border;
  std::vector<ValueId> inner;
  for (const Node* node : step.nodes) {
    for (const ValueId id : node->inputs) (Contains(border.outputs, id) ? inner : border.inputs).push_back(id);
    for (const ValueId id : node->outputs) border.outputs.push_back(id);
  }
  std::erase_if(border.outputs, [&](ValueId id) { return Contains(inner, id) && !Contains(step.writes, id); });
  return border;
}

}  // namespace

Profile::Profile(const Executable& executable) {
  const Graph& graph = executable.graph();
  for (size_t i = 0; i < executable.step_times().size(); ++i) {
    const StepPlan& plan = executable.steps()[i];
    Step& step = steps_.emplace_back();
    std::vector<std::string> names;
    names.reserve(plan.nodes.size());
    for (const Node* node : plan.nodes) names.push_back(ToString(*node));
    step.nodes = Join(names);
    step.engine = plan.engine->name();
    step.kind = ToString(KindOf(graph, plan));

    const auto is_same_kind = [&](const tare_kind_timing& total) { return total.kind == step.kind; };
    step.kind_index = std::ranges::find_if(kinds_, is_same_kind) - kinds_.begin();
    if (step.kind_index == kinds_.size()) kinds_.push_back({.kind = step.kind.c_str()});
    ++kinds_[step.kind_index].count;

    const Border border = BorderOf(plan);
    step.values = border.inputs;
    step.values.insert(step.values.end(), border.outputs.begin(), border.outputs.end());
    for (const ValueId id : step.values) {
      step.operands.push_back({static_cast<tare_type>(graph.values[id].type), ToPublic(graph.values[id].shape)});
    }
    timings_.push_back({.nodes = step.nodes.c_str(),
                        .engine = step.engine.c_str(),
                        .kind = step.kind.c_str(),
                        .inputs = step.operands.data(),
                        .input_count = border.inputs.size(),
                        .outputs = step.operands.data() + border.inputs.size(),
                        .output_count = border.outputs.size()});
  }
}

void Profile::BeginSums() {
  sums_ = true;
  for (tare_kind_timing& total : kinds_) total.nanoseconds = 0;
  for (tare_timing& timing : timings_) timing.nanoseconds = timing.start_nanoseconds = 0;
}

void Profile::Record(const Executable& executable) {
  for (tare_kind_timing& total : kinds_) total.nanoseconds = 0;
  uint64_t elapsed = 0;
  for (size_t i = 0; i < steps_.size(); ++i) {
    Step& step = steps_[i];
    tare_timing& timing = timings_[i];
    timing.start_nanoseconds = elapsed;
    timing.nanoseconds = (sums_ ? timing.nanoseconds : 0) + executable.step_times()[i].count();
    elapsed += timing.nanoseconds;
    kinds_[step.kind_index].nanoseconds += timing.nanoseconds;
    for (size_t j = 0; j < step.values.size(); ++j) {
      step.operands[j].shape = ToPublic(executable.shape(Port{.value = step.values[j]}));
    }
  }
}

}  // namespace tare::api
