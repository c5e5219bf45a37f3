#include "backend/graph/expression.h"
#include "backend/graph/tracing.h"
#include "backend/passes/passes.h"

namespace tare {
namespace {

std::optional<ValueId> MergeLayouts(GraphEditor& editor, const Node& node) {
  const std::optional<Origin> origin = node.op != Op::kStridedView ? TraceOutput(editor, node) : std::nullopt;
  if (!origin) return std::nullopt;
  const Extents extents = editor.extents(node.outputs[0]);
  const Value base = editor.value(origin->base);
  const bool is_whole = origin->layout.IsIdentity(ElementCount(base.extents));
  if (is_whole && extents == base.extents) return origin->base;
  if (is_whole && base.is_constant() && IsStatic(extents)) {
    return editor.AddValue({base.type, DeclaredShape(extents), base.quantization, base.data, base.literal});
  }
  // A reshape of a copy is free as it is. Merged with it, it would be a second copy.
  const bool is_copy = !AliasesInput(node.op);
  const bool is_shorter = origin->base != node.inputs[0];
  if (is_whole ? !is_copy && !is_shorter : !is_copy || origin->copies < 2) return std::nullopt;
  return EmitLayout(editor, origin->base, origin->layout, extents);
}

// x + 0, x - 0, x * 1, x / 1, and x with a mask that is all true.
std::optional<ValueId> DropNeutralOperand(GraphEditor& editor, const Node& node) {
  const bool adds = node.op == Op::kAdd || node.op == Op::kSubtract;
  const bool masks = node.op == Op::kBitAnd && editor.type(node.outputs[0]) == DataType::kBool;
  if ((!adds && !masks && node.op != Op::kMultiply && node.op != Op::kDivide) || node.limits != Limits()) return {};
  const bool commutes = node.op != Op::kSubtract && node.op != Op::kDivide;
  for (size_t kept = 0; kept < (commutes ? 2 : 1); ++kept) {
    if (UniformValue(editor, node.inputs[1 - kept]) != (adds ? 0 : 1)) continue;
    if (editor.extents(node.inputs[kept]) == editor.extents(node.outputs[0])) return node.inputs[kept];
  }
  return std::nullopt;
}

// f(layout(x)) = layout(f(x)). A transpose may then meet its inverse, and a broadcast is computed once.
std::optional<ValueId> ComputeBeforeLayout(GraphEditor& editor, const Node& node) {
  if (ClassOf(node.op) != OpClass::kElementwise) return std::nullopt;
  const Value output = editor.value(node.outputs[0]);
  // An element that the layout skips must not fail the run.
  if (!IsFloat(output.type) && (node.op == Op::kDivide || node.op == Op::kFmod)) return std::nullopt;
  const auto is_tensor = [&](ValueId id) { return ElementCount(editor.extents(id)) != 1; };
  if (std::ranges::count_if(node.inputs, is_tensor) != 1 || HasTensorScale(output.type)) return std::nullopt;
  const ValueId tensor = *std::ranges::find_if(node.inputs, is_tensor);
  const Origin origin = Trace(editor, tensor);
  const std::optional<Size> growth =
      ExactQuotient(ElementCount(output.extents), ElementCount(editor.extents(origin.base)));
  const bool pays = growth && (*growth != 1 || editor.has_one_reader(tensor));
  if (origin.copies == 0 || !pays) return std::nullopt;
  // Behind copies that do not compose, the rule would recurse once for each.
  if (Trace(editor, origin.base).copies != 0) return std::nullopt;

  std::vector<ValueId> inputs;
  inputs.reserve(node.inputs.size());
  for (const ValueId id : node.inputs) inputs.push_back(id == tensor ? origin.base : Flatten({editor, id}).id());
  const ValueId computed = editor.Emit(node.op, std::move(inputs), node.attributes, &output, node.limits);
  if (node.fused) editor.MarkFused(computed);
  return EmitLayout(editor, computed, origin.layout, output.extents);
}

// The exporter does this for ReLU, but leaves a quantized ReLU6 to the delegate.
std::optional<ValueId> FoldClampIntoLayer(GraphEditor& editor, const Node& node) {
  const Node* layer = node.op == Op::kClamp ? editor.producer(node.inputs[0]) : nullptr;
  if (layer == nullptr || ClassOf(layer->op) != OpClass::kWeighted || layer->limits != Limits()) return std::nullopt;
  const Value output = editor.value(node.outputs[0]), unclamped = editor.value(node.inputs[0]);
  const bool requantizes = output.type != unclamped.type || output.quantization != unclamped.quantization;
  if (requantizes || !editor.has_one_reader(node.inputs[0])) return std::nullopt;
  editor.set_number(layer->number);
  const ValueId clamped = editor.Emit(layer->op, layer->inputs, layer->attributes, &output, node.limits);
  editor.MarkFused(clamped);
  return clamped;
}

}  // namespace

std::optional<ValueId> SimplifyNode(GraphEditor& editor, const Node& node) {
  for (const auto rule : {MergeLayouts, DropNeutralOperand, FoldClampIntoLayer, ComputeBeforeLayout}) {
    if (const std::optional<ValueId> simpler = rule(editor, node)) return simpler;
  }
  return std::nullopt;
}

Status Simplify(Graph& graph) { return GraphEditor::Rewrite(graph, SimplifyNode); }

}  // namespace tare
