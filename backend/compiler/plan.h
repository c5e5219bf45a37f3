#pragma once

#include <vector>

#include "backend/compiler/choose.h"

namespace tare {

struct StepPlan {
  const Engine* engine = nullptr;
  std::vector<const Node*> nodes;  // a convert to qd8 appears in every step that consumes it
  std::vector<ValueId> reads;
  std::vector<ValueId> writes;
};

// The operator that a profile lists it under. A dynamic quantization counts with what it is for.
Op KindOf(const Graph& graph, const StepPlan& step);

// One use of constants, and the job that puts them in the cache.
struct Need {
  Job job;
  const Node* node = nullptr;       // null for a state's initial contents
  std::optional<ValueId> verbatim;  // the constant that the node reads at run time; none for packed weights
};

// Points into the graph it was made for.
struct Plan {
  std::vector<StepPlan> steps;
  std::vector<Need> needs;
  // By value: the value whose memory it is. A node that only renames memory is in no step.
  std::vector<ValueId> storage;
  std::vector<const Node*> producers;  // by value
  std::vector<bool> states_in_place;
};

template <typename T>
void SortAndDeduplicate(std::vector<T>& items) {
  std::ranges::sort(items);
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

// `merge_nodes` false gives each node a step of its own, except those that share a quantized input.
Result<Plan> MakePlan(const Graph& graph, const EnginePicker& pick_engine, bool merge_nodes);

}  // namespace tare
