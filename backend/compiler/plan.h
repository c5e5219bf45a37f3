#pragma once

// The plan: which nodes run together as a step, and which cache entry each use of a constant needs. It is made from the
// graph and the constants' hashes alone, so a warm load gets all its keys without reading a weight, and `tare pack` can
// plan for a CPU other than this one.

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
struct ConstantUse {
  Job job;
  const Node* node = nullptr;       // null for a state's initial contents
  std::optional<ValueId> verbatim;  // the constant that the node reads at run time; none for packed weights
};

// Points into the graph it was made for.
struct Plan {
  std::vector<StepPlan> steps;
  std::vector<ConstantUse> uses;
  // For each value, the value that owns its memory. A node whose output aliases its input is in no step.
  std::vector<ValueId> storage;
  std::vector<const Node*> producers;  // indexed by ValueId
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
