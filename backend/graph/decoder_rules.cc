#include "backend/graph/decoder_rules.h"

namespace tare {
namespace {

constexpr size_t kMaxRoutedExperts = 4096;

bool IsQuantizedMatrix(DataType type) { return HasScaleTable(type) && type != DataType::kQcint32; }

bool Accepts(Op op, size_t position, DataType type) {
  if (position == 0 && (op == Op::kGather || op == Op::kRotaryTable)) return type == DataType::kInt32;
  if (position == 3 && op == Op::kCachedAttention) return type == DataType::kInt32;
  if (position >= 2 && op == Op::kRoutedExperts) return IsQuantizedMatrix(type);
  return type == DataType::kFp32 || (op == Op::kGather && IsQuantizedMatrix(type));
}

bool Divides(size_t part, size_t whole) { return part != 0 && whole != 0 && whole % part == 0; }

// None if the inputs do not fit each other.
std::optional<Shape> FittingShape(const Node& node, std::span<const Shape> shapes) {
  const auto in = [&](size_t position) -> const Shape& { return shapes[node.inputs[position]]; };
  const auto only_if = [](bool fits, const Shape& shape) { return fits ? std::optional(shape) : std::nullopt; };
  const size_t tokens = in(0)[0];
  const size_t width = in(0).from_end(1);
  const size_t other_width = in(1).from_end(1);
  const bool are_rows = in(0) == Shape{tokens, width} && in(1) == Shape{tokens, other_width};
  switch (node.op) {
    case Op::kGather:
      return only_if(in(0).rank() == 1 && in(1).rank() == 2, {tokens, other_width});
    case Op::kRmsNorm:
      return only_if(in(1).rank() == 1 && Divides(other_width, width), in(0));
    case Op::kRotaryTable:
      return only_if(in(0).rank() == 1 && in(1).rank() == 1, {tokens, 2 * other_width});
    case Op::kRotary:
      return only_if(are_rows && Divides(2, other_width) && Divides(other_width, width), in(0));
    case Op::kCachedAttention:
      return only_if(are_rows && in(2) == in(1) && in(3) == Shape{tokens} &&
                         Divides(node.get<Heads>().size, other_width) && Divides(other_width, width),
                     in(0));
    case Op::kRoutedExperts: {
      const size_t inner = in(4).from_end(1);
      return only_if(are_rows && in(2) == Shape{other_width * inner, width} && in(3) == in(2) &&
                         in(4) == Shape{other_width * width, inner},
                     in(0));
    }
    default:
      return only_if(in(0) == in(1), in(0));
  }
}

Status CheckExperts(const Graph& graph, const Node& node) {
  const Shape& gate = graph.input(node, 2).shape;
  const Shape& down = graph.input(node, 4).shape;
  const size_t experts = gate[0] / down[1];
  if (graph.input(node, 3).shape != gate || gate[0] % down[1] != 0 || down[0] != experts * gate[1]) {
    return BadModel("gate ", gate, ", up ", graph.input(node, 3).shape, " and down ", down,
                    " are no stacks of experts");
  }
  if (experts > kMaxRoutedExperts) return Unsupported(experts, " experts are past the limit of ", kMaxRoutedExperts);
  const size_t chosen = node.get<Routing>().experts_per_token;
  return chosen >= 1 && chosen <= experts ? Status() : BadModel("cannot choose ", chosen, " of ", experts, " experts");
}

}  // namespace

bool DecoderTypesAgree(const Graph& graph, const Node& node) {
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (!Accepts(node.op, i, graph.input(node, i).type)) return false;
  }
  return graph.output(node).type == DataType::kFp32;
}

Status CheckDecoderWeights(const Graph& graph, const Node& node) {
  for (ValueId id : node.inputs) {
    const Value& value = graph.values[id];
    if (!HasScaleTable(value.type)) continue;
    if (value.shape.rank() != 2 || value.shape.element_count() == 0 || value.quantization.channel_axis != 0) {
      return BadModel("weights of shape ", value.shape, " are no matrix with scales by row");
    }
  }
  return node.op == Op::kRoutedExperts ? CheckExperts(graph, node) : Status();
}

Result<Shape> DecoderShape(const Node& node, std::span<const Shape> shapes) {
  if (const std::optional<Shape> shape = FittingShape(node, shapes)) return *shape;
  std::vector<Shape> inputs;
  for (ValueId id : node.inputs) inputs.push_back(shapes[id]);
  return BadArgument("inputs of shapes ", Join(inputs), " do not fit each other");
}

}  // namespace tare
