#include "backend/engines/xnnpack/blocking.h"

#include <xnnpack.h>

#include "backend/graph/expression.h"

namespace tare::xnnpack {
namespace {

// Later versions choose their tiles by the cache's size. Aliases came after that.
template <typename Table>
constexpr bool kTilesForCache = requires(Table table) {
  table.alias_data;
};

constexpr uint64_t kPartBytes = 320 << 10;  // with the rows beside it, in an L2 cache of 512 KiB
constexpr size_t kPartChannelStep = 32;     // a multiple of the kernels' widths
constexpr int64_t kLeastRows = 32;          // fewer make too few passes to pay for the concatenation

bool RereadsItsWeights(const Graph& graph, const Node& node) {
  const bool by_channel = (node.op == Op::kConv && node.get<Convolution>().groups == 1) ||
                          (node.op == Op::kLinear && !node.get<Product>().transposed);
  const auto is_constant = [&](ValueId id) { return graph.values[id].is_constant(); };
  if (!by_channel || !std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_constant)) return false;
  const Value& weights = graph.input(node, 1);
  const int64_t least_outputs = ElementCount(graph.output(node).extents).least();
  return weights.data->size > 2 * kPartBytes && least_outputs / static_cast<int64_t>(weights.shape[0]) >= kLeastRows;
}

// Of weights or a bias, whose bytes and scales both go by channel.
Value SomeChannels(Value whole, size_t channels, size_t first, size_t count) {
  for (std::optional<ConstantSlice>* slice : {&whole.data, &whole.quantization.scales}) {
    if (!*slice) continue;
    const uint64_t each = (*slice)->size / channels;
    *slice = {(*slice)->constant, (*slice)->offset + first * each, count * each};
  }
  whole.shape[std::ranges::find(whole.shape, channels) - whole.shape.begin()] = count;
  whole.extents = {};
  return whole;
}

}  // namespace

std::optional<ValueId> SplitToFitCache(GraphEditor& editor, const Node& node) {
  if (kTilesForCache<xnn_weights_cache_provider> || !RereadsItsWeights(editor.graph(), node)) return std::nullopt;
  const Value weights = editor.value(node.inputs[1]), output = editor.value(node.outputs[0]);
  const size_t channels = weights.shape[0];
  const size_t step =
      std::max<size_t>(kPartBytes / (weights.data->size / channels) / kPartChannelStep, 1) * kPartChannelStep;
  if (step >= channels) return std::nullopt;
  std::vector<Expr> parts;
  for (size_t first = 0; first < channels; first += step) {
    std::vector<ValueId> inputs = node.inputs;
    for (ValueId& id : std::span(inputs).subspan(1)) {
      id = editor.AddValue(SomeChannels(editor.value(id), channels, first, std::min(step, channels - first)));
    }
    parts.emplace_back(editor, editor.Emit(node.op, std::move(inputs), node.attributes, &output, node.limits));
  }
  return Concatenate(std::move(parts), output.shape.rank() - 1).id();
}

}  // namespace tare::xnnpack
