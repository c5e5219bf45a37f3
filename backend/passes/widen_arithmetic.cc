#include "backend/graph/expression.h"
#include "backend/passes/passes.h"

namespace tare {
namespace {

// The operators that payloads lack take a narrow type as it is, or never see it. So do those that only move its bits.
bool ComputesOn(DataType narrow, const Graph& graph, const Node& node) {
  if (!IsStored(node.op) || node.outputs.size() != 1) return false;
  if (ClassOf(node.op) == OpClass::kMove && node.op != Op::kPad) return false;
  const auto has_type = [&](DataType type) {
    const auto is_of_type = [&](ValueId id) { return graph.values[id].type == type; };
    return is_of_type(node.outputs[0]) || std::ranges::any_of(node.inputs, is_of_type);
  };
  const bool is_own_cast = node.op == Op::kConvert && narrow == DataType::kFp16 && has_type(DataType::kFp32);
  return has_type(narrow) && !is_own_cast;
}

ValueId ComputeInFp32AndRound(DataType narrow, GraphEditor& editor, const Node& node) {
  std::vector<ValueId> inputs = node.inputs;
  for (ValueId& id : inputs) {
    if (editor.type(id) == narrow) id = Cast({editor, id}, DataType::kFp32).id();
  }
  const Value output = editor.value(node.outputs[0]);
  const Value wide = output.type == narrow ? Value{DataType::kFp32} : output;
  const bool is_converted =
      node.op == Op::kConvert && editor.type(inputs[0]) == DataType::kFp32 && wide.type == DataType::kFp32;
  const ValueId result = is_converted ? inputs[0] : editor.Emit(node.op, inputs, node.attributes, &wide, node.limits);
  return Cast({editor, result}, output.type).id();
}

}  // namespace

Status WidenArithmetic(Graph& graph, DataType narrow) {
  if (std::ranges::none_of(graph.nodes, [&](const Node& node) { return ComputesOn(narrow, graph, node); })) return {};
  return GraphEditor::Rewrite(graph, [narrow](GraphEditor& editor, const Node& node) -> std::optional<ValueId> {
    if (!ComputesOn(narrow, editor.graph(), node)) return std::nullopt;
    return ComputeInFp32AndRound(narrow, editor, node);
  });
}

}  // namespace tare
