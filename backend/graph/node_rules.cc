#include "backend/graph/node_rules.h"

#include <cmath>

#include "backend/graph/decoder_rules.h"

namespace tare {
namespace {

using enum DataType;

// Far above any real window, and small enough that products of two fields fit 32 bits.
constexpr uint32_t kMaxWindowField = 65535;

bool IsAnyOf(DataType type, std::initializer_list<DataType> types) {
  return std::ranges::find(types, type) != types.end();
}

bool IsArithmetic(DataType type) { return IsAnyOf(type, {kFp32, kFp16, kBf16, kInt32, kQint8, kQuint8}); }
bool IsFloat(DataType type) { return IsAnyOf(type, {kFp32, kFp16, kBf16}); }

Status Check(const Window& w) {
  const auto [least, most] = std::minmax({w.height, w.width, w.stride_y, w.stride_x, w.dilation_y, w.dilation_x});
  if (least == 0) return BadModel("a window's size, stride and dilation must be at least 1");
  if (std::max({most, w.pad_top, w.pad_right, w.pad_bottom, w.pad_left}) > kMaxWindowField) {
    return Unsupported("a window's size, stride, dilation or padding is past the limit of ", kMaxWindowField);
  }
  return {};
}

// Two lists with a number for each axis.
Status CheckPerAxis(const Shape& first, const Shape& second) {
  if (first.rank() != second.rank() || first.rank() == 0) return BadModel(first, " and ", second, " differ in length");
  for (const Shape* list : {&first, &second}) {
    if (*list != Shape::Of(*list) || std::ranges::max(*list) > kMaxExtent) {
      return Unsupported(*list, " is past the limit of ", kMaxRank, " axes of 2^31 - 1");
    }
  }
  return {};
}

// Attributes that are valid whatever they hold.
template <typename Kind>
Status Check(const Kind&) {
  return {};
}

Status Check(const Slope& slope) {
  return std::isfinite(slope.value) ? Status() : BadModel("the slope is ", slope.value);
}

Status Check(const Convolution& conv) {
  if (conv.groups == 0) return BadModel("there are 0 groups");
  if (std::max(conv.extra_rows, conv.extra_columns) > kMaxWindowField)
    return BadModel("the output padding is too large");
  return Check(conv.window);
}

Status Check(const Pooling& pooling) { return Check(pooling.window); }
Status Check(const Region& region) { return CheckPerAxis(region.offsets, region.sizes); }
Status Check(const Padding& padding) { return CheckPerAxis(padding.before, padding.after); }

Status Check(const Permutation& permutation) {
  if (permutation.order.rank() != 0 && permutation.order.IsPermutation()) return {};
  return BadModel(permutation.order, " is no permutation of up to ", kMaxRank, " axes");
}

Status Check(const NewShape& target) {
  if (target.shape.rank() == 0) return BadModel("the new shape has no axes");
  if (std::ranges::count(target.shape, 0) > 1) return BadModel("more than one axis of ", target.shape, " is inferred");
  return target.shape.CheckLimits();
}

Status Check(const Norm& norm) {
  return std::isfinite(norm.epsilon) && norm.epsilon >= 0 ? Status() : BadModel("epsilon is ", norm.epsilon);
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
    {kQuint8, kQuint8, kQint32, kQuint8}, {kQdint8, kQhint4, kFp32, kFp32},  {kQdint8, kQbint8, kFp32, kFp32},
};

bool TypesAgree(const Graph& graph, const Node& node) {
  const DataType first = graph.input(node, 0).type;
  const DataType output = graph.output(node).type;
  const bool uniform = std::ranges::all_of(node.inputs, [&](ValueId id) { return graph.values[id].type == output; });
  switch (FactsOf(node.op).family) {
    case Family::kElementwise:
    case Family::kMove:
      return uniform && IsArithmetic(output);
    case Family::kPool:
      return uniform && IsArithmetic(output) && output != kInt32;
    case Family::kFloat:
      return uniform && IsFloat(output);
    case Family::kArgMax:
      return uniform && IsFloat(output) && graph.values[node.outputs[1]].type == kInt32;
    case Family::kConvert:
      return output == kQdint8 ? IsAnyOf(first, {kFp32, kFp16}) : IsArithmetic(first) && IsArithmetic(output);
    case Family::kMatmul:
      return (uniform && IsFloat(output)) ||
             (first == kQdint8 && graph.input(node, 1).type == kQcint8 && output == kFp32);
    case Family::kDecoder:
      return DecoderTypesAgree(graph, node);
    case Family::kWeighted:
      return std::ranges::any_of(kWeightedTypes, [&](const WeightedTypes& types) {
        return first == types.input && graph.input(node, 1).type == types.weights && output == types.output &&
               (node.inputs.size() < 3 || graph.input(node, 2).type == types.bias);
      });
  }
  return false;
}

Status CheckTypes(const Graph& graph, const Node& node) {
  if (TypesAgree(graph, node)) return {};
  std::vector<DataType> inputs;
  for (ValueId id : node.inputs) inputs.push_back(graph.values[id].type);
  return Unsupported("there is no such operator from (", Join(inputs), ") to ", graph.output(node).type);
}

// The axis of a node's second input that runs over its output channels.
size_t OutputChannelAxis(const Node& node, const Shape& weights) {
  if (node.op == Op::kLinear) return node.get<Product>().transposed ? 1 : 0;
  if (node.op == Op::kBatchMatmul) return weights.rank() - (node.get<Product>().transposed ? 2 : 1);
  return node.op == Op::kDepthwiseConv ? 3 : 0;
}

Status CheckConvolutionWeights(const Node& node, const Value& weights) {
  const auto& conv = node.get<Convolution>();
  const Shape& shape = weights.shape;
  if (!weights.is_constant()) return Unsupported("a convolution's weights must be constant");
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
  if (HasFp16Scales(weights.type) && input.quantization.group_size != kActivationGroup) {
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

Status CheckNode(const Graph& graph, const Node& node) {
  const OpFacts& facts = FactsOf(node.op);
  if (node.inputs.size() < facts.min_inputs || node.inputs.size() > facts.max_inputs ||
      node.outputs.size() != (node.op == Op::kArgMaxPool ? 2 : 1)) {
    return BadModel("cannot have ", node.inputs.size(), " input(s) and ", node.outputs.size(), " output(s)");
  }
  const ValueId highest = std::max(std::ranges::max(node.inputs), std::ranges::max(node.outputs));
  if (highest >= graph.values.size()) return BadModel("there is no value ", highest);
  if (node.attributes.index() != facts.attributes.index()) return BadModel("has another operator's attributes");
  TARE_TRY(std::visit([](const auto& attributes) { return Check(attributes); }, node.attributes));
  if (!(node.limits.min <= node.limits.max) || (!facts.takes_limits && node.limits != Limits())) {
    return BadModel("cannot limit its output to [", node.limits.min, ", ", node.limits.max, "]");
  }
  TARE_TRY(CheckTypes(graph, node));
  const bool keeps_bytes = node.op == Op::kCopy || node.op == Op::kReshape;
  if (keeps_bytes && graph.input(node, 0).quantization != graph.output(node).quantization) {
    return Unsupported("its input and output must have the same scale and zero point");
  }
  if (facts.family == Family::kDecoder) return CheckDecoderWeights(graph, node);
  const bool has_weights = facts.family == Family::kWeighted || facts.family == Family::kMatmul;
  return has_weights ? CheckWeights(graph, node) : Status();
}

}  // namespace tare
