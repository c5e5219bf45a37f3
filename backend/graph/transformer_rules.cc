// The types and shapes that a transformer's operators take.

#include "backend/graph/rules.h"

namespace tare {
namespace {

constexpr size_t kMaxRoutedExperts = 4096;

// Each letter is an input's type: f for fp32, i for int32, l for int64, q for a quantized matrix, t for f or q.
// The last letter stands for any further inputs too, and the output is fp32.
Status RequireSignature(std::string_view letters, const Graph& graph, const Node& node) {
  TARE_TRY(RequireTypes(graph.output(node).type == DataType::kFp32, graph, node));
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Value& value = graph.input(node, i);
    const bool is_matrix = HasScaleTable(value.type) && value.type != DataType::kQcint32;
    const std::string_view accepting = is_matrix                        ? "qt"
                                       : value.type == DataType::kFp32  ? "ft"
                                       : value.type == DataType::kInt32 ? "i"
                                       : value.type == DataType::kInt64 ? "l"
                                                                        : "";
    TARE_TRY(RequireTypes(accepting.find(letters[std::min(i, letters.size() - 1)]) != accepting.npos, graph, node));
    if (is_matrix &&
        (value.shape.rank() != 2 || value.shape.element_count() == 0 || value.quantization.channel_axis != 0)) {
      return BadModel("weights of shape ", value.shape, " are no matrix with scales by row");
    }
  }
  return {};
}

bool Divides(size_t part, size_t whole) { return part != 0 && whole != 0 && whole % part == 0; }

// The first two inputs have a row for each token.
bool AreRows(const NodeShapes& in) { return in[0].rank() == 2 && in[1].rank() == 2 && in[0][0] == in[1][0]; }

}  // namespace

Status types::Gather(const Graph& graph, const Node& node) { return RequireSignature("it", graph, node); }
Status types::RotaryTable(const Graph& graph, const Node& node) { return RequireSignature("if", graph, node); }
Status types::LengthSwitch(const Graph& graph, const Node& node) { return RequireSignature("ffi", graph, node); }

Status types::CachedAttention(const Graph& graph, const Node& node) {
  const bool has_window = node.get<Heads>().window != 0;
  if (has_window != (node.op == Op::kSlidingAttention))
    return BadModel(has_window ? "takes no window" : "needs a window");
  return RequireSignature("fffi", graph, node);
}

Status types::ShortConv(const Graph& graph, const Node& node) {
  const Shape& weights = graph.input(node, 1).shape;
  if (weights.rank() != 2 || weights.element_count() == 0 || weights[0] > kMaxConvTaps) {
    return BadModel("weights of shape ", weights, " are not from 1 to ", kMaxConvTaps, " taps of each channel");
  }
  return RequireSignature("ffi", graph, node);
}

Status types::TiledAttention(const Graph& graph, const Node& node) {
  const size_t first_mask = node.get<AttentionParams>().first_mask();
  TARE_TRY(RequireTypes(
      node.inputs.size() >= first_mask && node.inputs.size() <= first_mask + AttentionParams::kMaxMasks, graph, node));
  return RequireSignature(first_mask == 3 ? "f" : "ffflf", graph, node);
}

Status types::Experts(const Graph& graph, const Node& node) {
  TARE_TRY(RequireSignature("ffq", graph, node));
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

Result<Shape> shapes::Gather(const NodeShapes& in) {
  return RequireFit(in[0].rank() == 1 && in[1].rank() == 2, in, {in[0][0], in[1].from_end(1)});
}

Result<Shape> shapes::RmsNorm(const NodeShapes& in) {
  return RequireFit(in[1].rank() == 1 && Divides(in[1][0], in[0].from_end(1)), in, in[0]);
}

Result<Shape> shapes::LayerNorm(const NodeShapes& in) {
  return RequireFit(in[1] == Shape{in[0].from_end(1)} && in[2] == in[1], in, in[0]);
}

Result<Shape> shapes::RotaryTable(const NodeShapes& in) {
  return RequireFit(in[0].rank() == 1 && in[1].rank() == 1, in, {in[0][0], 2 * in[1][0]});
}

Result<Shape> shapes::Rotary(const NodeShapes& in) {
  return RequireFit(AreRows(in) && Divides(2, in[1][1]) && Divides(in[1][1], in[0][1]), in, in[0]);
}

Result<Shape> shapes::Rope(const NodeShapes& in) {
  const size_t width = in[0].from_end(1), entries = in[1].from_end(1);
  bool fits = Divides(2, width) && in[2] == in[1] && in[1].rank() <= in[0].rank() &&
              (2 * entries == width || (entries == width && !in.node.get<RopePairing>().interleaved));
  for (size_t i = 2; i <= in[1].rank(); ++i) fits &= in[1].from_end(i) == 1 || in[1].from_end(i) == in[0].from_end(i);
  return RequireFit(fits, in, in[0]);
}

Result<Shape> shapes::Swiglu(const NodeShapes& in) { return RequireFit(in[0] == in[1], in, in[0]); }

Result<Shape> shapes::CachedAttention(const NodeShapes& in) {
  return RequireFit(AreRows(in) && in[2] == in[1] && in[3] == Shape{in[0][0]} &&
                        Divides(in.node.get<Heads>().size, in[1][1]) && Divides(in[1][1], in[0][1]),
                    in, in[0]);
}

Result<Shape> shapes::ShortConv(const NodeShapes& in) {
  return RequireFit(in[0].rank() == 2 && in[1].from_end(1) == in[0][1] && in[2] == Shape{in[0][0]}, in, in[0]);
}

Result<Shape> shapes::LengthSwitch(const NodeShapes& in) {
  return RequireFit(in[0] == in[1] && in[2].rank() == 1, in, in[0]);
}

Result<Shape> shapes::Experts(const NodeShapes& in) {
  const size_t width = in[0].from_end(1), experts = in[1].from_end(1), inner = in[4].from_end(1);
  return RequireFit(
      AreRows(in) && in[2] == Shape{experts * inner, width} && in[3] == in[2] && in[4] == Shape{experts * width, inner},
      in, in[0]);
}

Result<Shape> shapes::TiledAttention(const NodeShapes& in) {
  const auto& attention_params = in.node.get<AttentionParams>();
  const size_t matrices = in[0][0], queries = in[0][1], keys = in[1][1], width = in[2][2];
  bool fits = in[0].rank() == 3 && in[1] == Shape{matrices, keys, in[0][2]} && in[2] == Shape{matrices, keys, width} &&
              attention_params.heads != 0 && matrices % attention_params.heads == 0;
  for (size_t i = 3; i < in.size(); ++i) {
    fits &= i < attention_params.first_mask() ? in[i].element_count() == 1 : in[i] == Shape{matrices, queries, keys};
  }
  return RequireFit(fits, in, {fits ? matrices / attention_params.heads : 0, queries, attention_params.heads, width});
}

}  // namespace tare
