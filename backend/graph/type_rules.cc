#include "backend/graph/rules.h"

namespace tare {
namespace {

using enum DataType;

bool IsAnyOf(DataType type, std::initializer_list<DataType> types) {
  return std::ranges::find(types, type) != types.end();
}

bool IsArithmetic(DataType type) { return IsAnyOf(type, {kFp32, kFp16, kBf16, kInt32, kQint8, kQuint8}); }
bool IsNarrowFloat(DataType type) { return IsFloat(type) && type != kFp64; }

bool InputsAre(DataType type, const Graph& graph, const Node& node, size_t first = 0) {
  return std::all_of(node.inputs.begin() + first, node.inputs.end(),
                     [&](ValueId id) { return graph.values[id].type == type; });
}

// The inputs have the output's type, and that is one which the operator `takes`.
Status RequireUniform(const Graph& graph, const Node& node, bool (*takes)(DataType)) {
  const DataType type = graph.output(node).type;
  return RequireTypes(takes(type) && InputsAre(type, graph, node), graph, node);
}

struct WeightedTypes {
  DataType input, weights, bias, output;
};

constexpr WeightedTypes kWeightedTypes[] = {
    {kFp32, kFp32, kFp32, kFp32},         {kFp16, kFp32, kFp32, kFp16},      {kFp16, kFp16, kFp16, kFp16},
    {kBf16, kBf16, kFp32, kBf16},         {kBf16, kBf16, kBf16, kBf16},      {kFp32, kQcint8, kFp32, kFp32},
    {kFp32, kQcint4, kFp32, kFp32},       {kQdint8, kQcint8, kFp32, kFp32},  {kQdint8, kQcint8, kFp32, kFp16},
    {kQdint8, kQcint4, kFp32, kFp32},     {kQdint8, kQcint4, kFp32, kFp16},  {kQdint8, kQbint4, kFp32, kFp32},
    {kQdint8, kQbint4, kFp32, kFp16},     {kQint8, kQint8, kQint32, kQint8}, {kQint8, kQcint8, kQcint32, kQint8},
    {kQuint8, kQuint8, kQint32, kQuint8}, {kQdint8, kQbint8, kFp32, kFp32},  {kQdint8, kQcint8, kFp32, kBf16},
    {kQdint8, kQcint4, kFp32, kBf16},     {kQdint8, kQbint4, kFp32, kBf16},  {kQint8, kQcint4, kQcint32, kQint8},
};

// The axis of a node's second input that runs over its output channels.
size_t OutputChannelAxis(const Node& node, const Shape& weights) {
  if (node.op == Op::kLinear) return node.get<Product>().transposed ? 1 : 0;
  if (node.op == Op::kBatchMatmul) return weights.rank() - (node.get<Product>().transposed ? 2 : 1);
  return node.op == Op::kDepthwiseConv ? 3 : 0;
}

Status CheckConvolutionWeights(const Node& node, const Value& weights) {
  const auto& conv = node.get<Convolution>();
  const Shape& shape = weights.shape;
  if (shape.rank() != 4 || shape.element_count() == 0 || shape[1] != conv.window.height ||
      shape[2] != conv.window.width || shape[OutputChannelAxis(node, shape)] % conv.groups != 0 ||
      (node.op == Op::kDepthwiseConv && shape[0] != 1)) {
    return BadModel("weights of shape ", shape, " do not fit ", conv.groups, " group(s) and a ", conv.window.height,
                    "x", conv.window.width, " window");
  }
  return {};
}

Status CheckWeights(const Graph& graph, const Node& node) {
  const Value& input = graph.input(node, 0);
  const Value& weights = graph.input(node, 1);
  const bool is_convolution = std::holds_alternative<Convolution>(node.attributes);
  if (is_convolution) {
    TARE_TRY(CheckConvolutionWeights(node, weights));
  } else if (weights.shape.rank() < 2 || (node.op == Op::kLinear && weights.shape.rank() > 2) ||
             (weights.is_constant() && weights.shape.element_count() == 0)) {
    return BadModel("weights of shape ", weights.shape, " are no matrix");
  }
  const size_t axis = OutputChannelAxis(node, weights.shape);
  if (HasScaleTable(weights.type) && weights.quantization.channel_axis != axis) {
    return Unsupported("the weights' scales run along axis ", weights.quantization.channel_axis,
                       ", but the output channels are axis ", axis);
  }
  if (weights.type == kQint8 && weights.quantization.zero_point != 0) {
    return Unsupported("qint8 weights must have zero point 0, not ", weights.quantization.zero_point);
  }
  if (const uint32_t rank = is_convolution ? 3 : 1; input.type == kQdint8 && input.quantization.row_rank != rank) {
    return Unsupported("the input must be quantized over its last ", rank, " axes, not ", input.quantization.row_rank);
  }
  if (IsNativeOnly(weights.type) && input.quantization.group_size != kActivationGroup) {
    return Unsupported(weights.type, " weights need an input quantized in groups of ", kActivationGroup);
  }
  if (node.inputs.size() == 3 && weights.is_constant() && graph.input(node, 2).is_constant() &&
      graph.input(node, 2).shape.element_count() != weights.shape[axis]) {
    return BadModel("the bias has shape ", graph.input(node, 2).shape, ", but there are ", weights.shape[axis],
                    " output channels");
  }
  return {};
}

}  // namespace

Status RequireTypes(bool agree, const Graph& graph, const Node& node) {
  if (agree) return {};
  std::vector<DataType> inputs;
  inputs.reserve(node.inputs.size());
  for (ValueId id : node.inputs) inputs.push_back(graph.values[id].type);
  return Unsupported("there is no such operator from (", Join(inputs), ") to ", graph.output(node).type);
}

Status types::Arithmetic(const Graph& graph, const Node& node) { return RequireUniform(graph, node, IsArithmetic); }
Status types::Move(const Graph& graph, const Node& node) { return RequireUniform(graph, node, IsArithmetic); }
Status types::Floats(const Graph& graph, const Node& node) { return RequireUniform(graph, node, IsNarrowFloat); }
Status types::Pick(const Graph& graph, const Node& node) { return RequireUniform(graph, node, IsPlain); }

Status types::WideArithmetic(const Graph& graph, const Node& node) {
  return RequireUniform(graph, node, [](DataType type) {
    return IsArithmetic(type) || IsAnyOf(type, {kInt64, kFp64});
  });
}

Status types::WideFloats(const Graph& graph, const Node& node) {
  return RequireUniform(graph, node, [](DataType type) { return IsAnyOf(type, {kFp32, kFp64}); });
}

Status types::Fp32(const Graph& graph, const Node& node) {
  return RequireUniform(graph, node, [](DataType type) { return type == kFp32; });
}

Status types::Bits(const Graph& graph, const Node& node) {
  return RequireUniform(graph, node, [](DataType type) { return IsAnyOf(type, {kInt64, kBool}); });
}

Status types::Reduce(const Graph& graph, const Node& node) {
  return RequireUniform(graph, node, [](DataType type) { return IsAnyOf(type, {kFp32, kFp64, kInt64, kBool}); });
}

Status types::Pool(const Graph& graph, const Node& node) {
  return RequireUniform(graph, node, [](DataType type) { return IsArithmetic(type) && type != kInt32; });
}

Status types::ArgMaxPool(const Graph& graph, const Node& node) {
  TARE_TRY(Floats(graph, node));
  return RequireTypes(graph.values[node.outputs[1]].type == kInt32, graph, node);
}

Status types::Relabel(const Graph& graph, const Node& node) {
  TARE_TRY(Pick(graph, node));
  if (graph.input(node, 0).quantization == graph.output(node).quantization) return {};
  return Unsupported("its input and output must have the same scale and zero point");
}

Status types::Comparison(const Graph& graph, const Node& node) {
  const DataType type = graph.input(node, 0).type;
  return RequireTypes(IsPlain(type) && InputsAre(type, graph, node) && graph.output(node).type == kBool, graph, node);
}

Status types::Select(const Graph& graph, const Node& node) {
  const DataType type = graph.output(node).type;
  return RequireTypes(graph.input(node, 0).type == kBool && IsPlain(type) && InputsAre(type, graph, node, 1), graph,
                      node);
}

Status types::Convert(const Graph& graph, const Node& node) {
  const DataType from = graph.input(node, 0).type, to = graph.output(node).type;
  return RequireTypes(to == kQdint8 ? IsNarrowFloat(from) : IsArithmetic(from) && IsArithmetic(to), graph, node);
}

Status types::Cast(const Graph& graph, const Node& node) {
  return RequireTypes(IsPlain(graph.input(node, 0).type) && IsPlain(graph.output(node).type), graph, node);
}

Status types::Indices(const Graph& graph, const Node& node) {
  const bool is_plain = node.inputs.empty() || IsPlain(graph.input(node, 0).type);
  return RequireTypes(is_plain && graph.output(node).type == kInt64, graph, node);
}

Status types::Indexed(const Graph& graph, const Node& node) {
  const DataType type = graph.output(node).type;
  return RequireTypes(IsPlain(type) && graph.input(node, 0).type == type && graph.input(node, 1).type == kInt64 &&
                          InputsAre(type, graph, node, 2),
                      graph, node);
}

Status types::Weighted(const Graph& graph, const Node& node) {
  // qb8 stands for all of its kind.
  const DataType weights = IsNativeOnly(graph.input(node, 1).type) ? kQbint8 : graph.input(node, 1).type;
  const auto agrees = [&](const WeightedTypes& types) {
    return graph.input(node, 0).type == types.input && weights == types.weights &&
           graph.output(node).type == types.output && InputsAre(types.bias, graph, node, 2);
  };
  TARE_TRY(RequireTypes(std::ranges::any_of(kWeightedTypes, agrees), graph, node));
  return CheckWeights(graph, node);
}

Status types::Matmul(const Graph& graph, const Node& node) {
  const bool is_quantized =
      graph.input(node, 0).type == kQdint8 && graph.input(node, 1).type == kQcint8 && graph.output(node).type == kFp32;
  if (!is_quantized) TARE_TRY(Floats(graph, node));
  return CheckWeights(graph, node);
}

}  // namespace tare
