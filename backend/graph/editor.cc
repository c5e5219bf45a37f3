#include "backend/graph/editor.h"

#include <numeric>
#include <utility>

#include "backend/graph/elements.h"
#include "backend/graph/rules.h"
#include "backend/graph/validate.h"

namespace tare {
namespace {

void SetExtents(Graph& graph, const Node& node) {
  const Extents extents = TraitsOf(node.op).form.extents(NodeExtents(graph, node));
  for (const ValueId id : node.outputs) {
    Value& value = graph.values[id];
    value.extents = extents;
    if (value.shape.rank() != extents.size()) value.shape = DeclaredShape(extents);
  }
}

// Slices of one tensor differ only in where they start, and there may be thousands.
uint64_t HashOf(const Node& node) {
  auto hash = static_cast<uint64_t>(node.op);
  const auto mix = [&hash](uint64_t number) { hash = (hash ^ number) * 0x9e3779b97f4a7c15; };
  std::ranges::for_each(node.inputs, mix);
  if (const auto* view = std::get_if<Strided>(&node.attributes)) mix(view->layout.offset.declared());
  if (const auto* region = std::get_if<Region>(&node.attributes)) std::ranges::for_each(region->offsets, mix);
  if (const auto* range = std::get_if<RangeParams>(&node.attributes)) mix(range->start.declared());
  return hash;
}

std::vector<bool> NeededValues(const Graph& graph, const auto& nodes) {
  std::vector<bool> needed(graph.values.size());
  ForEachResult(graph, [&](ValueId id) { needed[id] = true; });
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs, [&](ValueId id) { return needed[id]; })) continue;
    for (const ValueId id : node->outputs) needed[id] = true;
    for (const ValueId id : node->inputs) needed[id] = true;
  }
  return needed;
}

}  // namespace

Status GraphEditor::Rewrite(Graph& graph, const RewriteRule& rule) {
  GraphEditor editor(graph);
  editor.rule_ = &rule;
  editor.infos_.resize(graph.values.size());
  editor.nodes_by_hash_.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.inputs) ++editor.infos_[id].readers;
  }
  ForEachResult(graph, [&](ValueId id) { ++editor.infos_[id].readers; });

  std::vector<ValueId> replacements(graph.values.size());
  std::iota(replacements.begin(), replacements.end(), 0);
  for (Node& node : graph.nodes) {
    for (ValueId& id : node.inputs) id = replacements[id];
    const ValueId output = node.outputs[0];
    editor.number_ = node.number;
    const ValueId replacement = replacements[output] = editor.Offer(std::move(node));
    TARE_TRY(editor.status());
    if (replacement == output) continue;
    const uint32_t readers = editor.infos_[output].readers;
    ValueInfo& info = editor.info(replacement);
    info.readers = std::max(info.readers, 1U) + readers - 1;
  }
  ForEachResult(graph, [&](ValueId& id) { id = replacements[id]; });
  return editor.Finish();
}

ValueId GraphEditor::AddValue(Value value) {
  if (value.extents.empty()) value.extents = Extents::Of(value.shape);
  if (graph_.values.size() == kMaxValues)
    Fail(Unsupported("the graph expands past the limit of ", kMaxValues, " values"));
  return graph_.AddValue(value);
}

ValueId GraphEditor::Literal(double number, DataType type) {
  uint64_t bits = 0;
  StoreElements<double>(type, {&number, 1}, WritableBytesOf(bits).data());
  return InternLiteral(type, bits);
}

ValueId GraphEditor::Literal(int64_t number, DataType type) {
  uint64_t bits = 0;
  StoreElements<int64_t>(type, {&number, 1}, WritableBytesOf(bits).data());
  return InternLiteral(type, bits);
}

ValueId GraphEditor::InternLiteral(DataType type, uint64_t bits) {
  const auto [known, is_new] = literals_.try_emplace({type, bits});
  if (!is_new) return known->second;
  const Bytes bytes = BytesOf(bits).first(ElementSize(type));
  const double number = NumberIn(type, bytes.data());
  Constant constant = Constant::CopyOf(Concat("scalar ", number), bytes);
  constant.is_generated = true;
  return known->second =
             AddValue({.type = type, .shape = {1}, .data = graph_.AddConstant(constant), .literal = number});
}

ValueId GraphEditor::Emit(Op op, std::vector<ValueId> inputs, const Attributes& attributes, const Value* like,
                          const Limits& limits) {
  if (!first_error_.ok()) return Literal(0.0, DataType::kFp32);
  const Value& model = like != nullptr ? *like : graph_.values[inputs[0]];
  const ValueId output = AddValue({.type = model.type, .quantization = model.quantization});
  Node node{op, std::move(inputs), {output}, attributes, limits, number_};
  if (attributes.index() == 0) node.attributes = TraitsOf(op).attributes;
  return Admit(node) ? Offer(std::move(node)) : Literal(0.0, DataType::kFp32);
}

void GraphEditor::Append(Node node) {
  if (Admit(node)) Keep(std::move(node));
}

bool GraphEditor::Admit(const Node& node) {
  // A pass works on nodes that were checked, and may relabel memory in ways that no model can.
  if (rule_ == nullptr) Fail(CheckNode(graph_, node).In(node));
  if (first_error_.ok()) SetExtents(graph_, node);
  return first_error_.ok();
}

ValueId GraphEditor::Offer(Node node) {
  const ValueId output = node.outputs[0];
  if (rule_ == nullptr) return Keep(std::move(node)), output;
  if (const std::optional<ValueId> replacement = (*rule_)(*this, node)) return *replacement;
  const uint64_t hash = HashOf(node);
  if (const Node* earlier = FindDuplicate(node, hash)) return earlier->outputs[0];
  Keep(std::move(node));
  nodes_by_hash_.emplace(hash, &nodes_.back());
  return output;
}

const Node* GraphEditor::FindDuplicate(const Node& node, uint64_t hash) const {
  constexpr int kMostTried = 16;  // missing a duplicate only leaves some work repeated
  if (node.outputs.size() != 1) return nullptr;
  const Value& output = graph_.output(node);
  auto entry = nodes_by_hash_.find(hash);
  for (int tried = 0; tried < kMostTried && entry != nodes_by_hash_.end() && entry->first == hash; ++tried, ++entry) {
    const Node& earlier = *entry->second;
    if (earlier.op == node.op && earlier.inputs == node.inputs && earlier.attributes == node.attributes &&
        earlier.limits == node.limits && graph_.output(earlier).type == output.type &&
        graph_.output(earlier).quantization == output.quantization) {
      return &earlier;
    }
  }
  return nullptr;
}

void GraphEditor::Keep(Node node) {
  const bool fixed =
      IsFoldable(graph_, node) && std::ranges::all_of(node.inputs, [this](ValueId id) { return is_fixed(id); });
  Node& kept = nodes_.emplace_back(std::move(node));
  for (const ValueId id : kept.outputs) {
    info(id).producer = &kept;
    info(id).is_fixed = fixed;
  }
}

GraphEditor::ValueInfo& GraphEditor::info(ValueId id) {
  if (id >= infos_.size()) infos_.resize(graph_.values.size());
  return infos_[id];
}

void GraphEditor::MarkFused(ValueId id) {
  if (Node* node = info(id).producer) node->fused = true;
}

void GraphEditor::Fail(Status failure) {
  if (first_error_.ok()) first_error_ = std::move(failure);
}

Status GraphEditor::Finish() {
  TARE_TRY(first_error_);
  const std::vector<bool> needed = NeededValues(graph_, nodes_);
  graph_.nodes.clear();
  graph_.nodes.reserve(nodes_.size());
  for (Node& node : nodes_) {
    if (needed[node.outputs[0]]) graph_.nodes.push_back(std::move(node));
  }
  return {};
}

bool IsFoldable(const Graph& graph, const Node& node) {
  const Value& output = graph.output(node);
  if (node.outputs.size() != 1 || !IsPlain(output.type) || !IsStatic(output.extents)) return false;
  if (const auto* range = std::get_if<RangeParams>(&node.attributes)) return IsStatic({range->start, range->step});
  if (const auto* limit = std::get_if<IndexLimit>(&node.attributes)) return limit->extent.is_number();
  if (const auto* view = std::get_if<Strided>(&node.attributes)) {
    return std::ranges::all_of(view->layout.strides,
                               [](const Stride& s) {
                                 return IsStatic({s.extent, s.step});
                               }) &&
           view->layout.offset.is_number();
  }
  return !KeepsState(node.op);
}

void InferExtents(Graph& graph) {
  if (graph.sizes != nullptr) return;
  graph.sizes = std::make_shared<SizeTable>();
  for (Value& value : graph.values) value.extents = Extents::Of(value.shape);
  for (size_t i = 0; i < graph.inputs.size(); ++i) InferInputExtents(graph, i);
  for (const Node& node : graph.nodes) SetExtents(graph, node);
}

void InferInputExtents(Graph& graph, size_t input) {
  const Port& port = graph.inputs[input];
  Value& value = graph.values[port.value];
  for (size_t axis = 0; axis < value.shape.rank(); ++axis) {
    if ((port.dynamic_axes >> axis & 1) != 0)
      value.extents[axis] = graph.sizes->InputAxis({input, axis}, value.shape[axis]);
  }
}

void RemoveDeadNodes(Graph& graph) {
  const std::vector<bool> needed = NeededValues(graph, graph.nodes);
  std::erase_if(graph.nodes, [&](const Node& node) { return !needed[node.outputs[0]]; });
}

void RemoveDeadValues(Graph& graph) {
  constexpr ValueId kUnseen = UINT32_MAX;
  std::vector<ValueId> new_ids(graph.values.size(), kUnseen);
  std::vector<Value> values;
  values.reserve(graph.values.size());
  const auto renumber = [&](ValueId& id) {
    if (new_ids[id] == kUnseen) {
      new_ids[id] = values.size();
      values.push_back(graph.values[id]);
    }
    id = new_ids[id];
  };
  for (Port& port : graph.inputs) renumber(port.value);
  for (State& state : graph.states) {
    renumber(state.before);
    if (state.initial) renumber(*state.initial);
  }
  for (Node& node : graph.nodes) {
    std::ranges::for_each(node.inputs, renumber);
    std::ranges::for_each(node.outputs, renumber);
  }
  ForEachResult(graph, renumber);
  graph.values = std::move(values);
}

}  // namespace tare
