#include "runtime/api/graph_info.h"

#include "backend/engines/native/engine.h"
#include "runtime/ports.h"

namespace tare::api {

GraphInfo::GraphInfo(const Executable& executable)
    : operator_counts_(CountOperators(executable)),
      fusion_counts_(CountFusions(executable)),
      operators_(List(operator_counts_)),
      fusions_(List(fusion_counts_)) {
  const Graph& graph = executable.graph();
  const auto is_folded = [](const Constant& constant) { return constant.recipe != nullptr; };
  info_ = {.nodes_read = executable.nodes_read(),
           .nodes = graph.nodes.size(),
           .steps = executable.steps().size(),
           .folded_constants = static_cast<size_t>(std::ranges::count_if(graph.constants, is_folded)),
           .states_in_place = static_cast<size_t>(std::ranges::count_if(executable.states(), &StateBuffer::in_place)),
           .context_limit = AttentionCapacity(graph).value_or(0),
           .native_kernels = NativeEngine::ForHost().kernels().name,
           .operators = operators_.data(),
           .operator_count = operators_.size(),
           .fusions = fusions_.data(),
           .fusion_count = fusions_.size()};
}

// An operator goes by the type of its weights, if it has any. Reshapes that move no data are in no step.
GraphInfo::Counts GraphInfo::CountOperators(const Executable& executable) {
  Counts counts;
  for (const StepPlan& step : executable.steps()) {
    for (const Node* node : step.nodes) {
      const bool weighted = ClassOf(node->op) == OpClass::kWeighted;
      const DataType type = weighted ? executable.graph().input(*node, 1).type : executable.graph().output(*node).type;
      ++counts[{Concat(node->op, " ", type), std::string(step.engine->name())}];
    }
  }
  return counts;
}

// What stands for several of the model's nodes: operators found as patterns, and steps that share a pass over memory.
GraphInfo::Counts GraphInfo::CountFusions(const Executable& executable) {
  Counts counts;
  for (const StepPlan& step : executable.steps()) {
    std::vector<std::string_view> names;
    for (const Node* node : step.nodes) {
      if (node->fused) ++counts[{Concat(node->op, ", from its parts"), ""}];
      names.push_back(executable.graph().output(*node).type == DataType::kQdint8 ? "quantize" : ToString(node->op));
    }
    if (step.engine == &NativeEngine::ForHost() && names.size() > 1) ++counts[{Join(names, " + "), ""}];
  }
  return counts;
}

std::vector<tare_node_count> GraphInfo::List(const Counts& counts) {
  std::vector<tare_node_count> list;
  list.reserve(counts.size());
  for (const auto& [key, count] : counts) list.push_back({key.first.c_str(), key.second.c_str(), count});
  return list;
}

}  // namespace tare::api
