#include "backend/graph/tracing.h"

namespace tare {
namespace {

// Simplifying leaves chains far shorter than this.
constexpr int kLongestChain = 8;

bool KeepsNumbers(const Graph& graph, const Node& node) {
  const Value &input = graph.input(node, 0), &output = graph.output(node);
  return input.type == output.type && input.quantization == output.quantization;
}

std::optional<Layout> LayoutOf(const Graph& graph, const Node& node) {
  if (ClassOf(node.op) != OpClass::kMove || !KeepsNumbers(graph, node)) return std::nullopt;
  const Extents &input = graph.input(node, 0).extents, &output = graph.output(node).extents;
  if (const auto* view = std::get_if<Strided>(&node.attributes)) return view->layout;
  if (AliasesInput(node.op)) return Layout{0, {{ElementCount(output), 1}}};
  if (input.size() != output.size() || (node.op != Op::kTranspose && node.op != Op::kSlice)) return std::nullopt;
  const Layout dense = Layout::Dense(input);
  Layout layout;
  for (size_t axis = 0; axis < output.size(); ++axis) {
    const Size step = dense.strides[node.op == Op::kSlice ? axis : node.get<Permutation>().order[axis]].step;
    layout.strides.push_back({output[axis], step});
    if (node.op == Op::kSlice) layout.offset = layout.offset + step * node.get<Region>().offsets[axis];
  }
  return layout;
}

Origin Extend(const GraphEditor& editor, Origin origin) {
  for (int i = 0; i < kLongestChain && editor.producer(origin.base) != nullptr; ++i) {
    const Node& node = *editor.producer(origin.base);
    const std::optional<Layout> own = LayoutOf(editor.graph(), node);
    const std::optional<Layout> composed = own ? Compose(origin.layout, *own) : std::nullopt;
    if (!composed) break;
    origin = {node.inputs[0], *composed, origin.copies + (AliasesInput(node.op) ? 0 : 1)};
  }
  return origin;
}

}  // namespace

std::optional<Origin> TraceOutput(const GraphEditor& editor, const Node& node) {
  const std::optional<Layout> layout = LayoutOf(editor.graph(), node);
  if (!layout) return std::nullopt;
  return Extend(editor, {node.inputs[0], layout->Coalesced(), AliasesInput(node.op) ? 0U : 1U});
}

Origin Trace(const GraphEditor& editor, ValueId id) {
  return Extend(editor, {id, Layout{0, {{ElementCount(editor.extents(id)), 1}}}.Coalesced()});
}

ValueId SkipReshapes(const GraphEditor& editor, ValueId id) {
  for (int i = 0; i < kLongestChain && editor.producer(id) != nullptr; ++i) {
    const Node& node = *editor.producer(id);
    if (!AliasesInput(node.op) || node.op == Op::kStridedView || !KeepsNumbers(editor.graph(), node)) break;
    id = node.inputs[0];
  }
  return id;
}

std::optional<double> UniformValue(const GraphEditor& editor, ValueId id) {
  for (int i = 0; i < kLongestChain && editor.producer(id) != nullptr; ++i) {
    const Node& node = *editor.producer(id);
    if (!AliasesInput(node.op) && node.op != Op::kStridedCopy) break;
    id = node.inputs[0];
  }
  const Value& value = editor.graph().values[id];
  return HasTensorScale(value.type) ? std::nullopt : value.literal;
}

ValueId EmitLayout(GraphEditor& editor, ValueId base, const Layout& layout, const Extents& extents) {
  if (layout.strides.overflowed() || !layout.IsIdentity(ElementCount(editor.extents(base)))) {
    return editor.Emit(Op::kStridedCopy, {base},
                       Strided{layout.strides.overflowed() ? layout : layout.Coalesced(), extents});
  }
  return extents == editor.extents(base) ? base : editor.Emit(Op::kView, {base}, NewExtents{extents});
}

}  // namespace tare
