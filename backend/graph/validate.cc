#include "backend/graph/validate.h"

#include <cmath>

namespace tare {
namespace {

Status CheckSlice(const Graph& graph, const ConstantSlice& slice, uint64_t needed) {
  if (slice.constant >= graph.constants.size()) return BadModel("there is no constant ", slice.constant);
  const Constant& constant = graph.constants[slice.constant];
  if ((constant.source == nullptr && constant.recipe == nullptr) || !Fits(slice.offset, slice.size, constant.size)) {
    return BadModel("runs past the end of '", constant.name, "'");
  }
  if (slice.size != needed) return BadModel("'", constant.name, "' has ", slice.size, " bytes, but needs ", needed);
  return {};
}

bool IsValidZeroPoint(DataType type, int32_t zero_point) {
  switch (type) {
    case DataType::kQint8:
      return zero_point >= -128 && zero_point <= 127;
    case DataType::kQuint8:
      return zero_point >= 0 && zero_point <= 255;
    case DataType::kQcint4:
      return zero_point == 8 || zero_point == 0;  // 0: two's complement nibbles
    case DataType::kQbint4:
    case DataType::kQhint4:
      return zero_point == 8;
    default:
      return zero_point == 0;
  }
}

Result<uint64_t> ScaleTableSize(const Value& value) {
  const Quantization& quantization = value.quantization;
  if (quantization.channel_axis >= value.shape.rank()) {
    return BadModel("shape ", value.shape, " has no channel axis ", quantization.channel_axis);
  }
  if (HasChannelScales(value.type)) return uint64_t{value.shape[quantization.channel_axis]} * sizeof(float);
  if (value.shape.rank() != 2 || quantization.channel_axis != 0)
    return Unsupported(value.type, " weights must be [N, K]");
  if (quantization.group_size == 0 || quantization.group_size % kernels::kBlockDepth != 0 ||
      value.shape[1] % quantization.group_size != 0) {
    return Unsupported("the group size is ", quantization.group_size, ", but must be a multiple of 32 that divides ",
                       value.shape[1]);
  }
  const kernels::FormatTraits& traits = TraitsOf(*WeightFormatOf(value.type));
  if (traits.has_factors() && quantization.group_size != kernels::kSuperblockDepth) {
    return BadModel(value.type, " weights have groups of ", kernels::kSuperblockDepth, ", not ",
                    quantization.group_size);
  }
  return value.shape.element_count() / quantization.group_size * traits.record_bytes();
}

Status CheckPort(const Graph& graph, const Port& port) {
  if (port.value >= graph.values.size()) return BadModel("there is no value ", port.value);
  const Value& value = graph.values[port.value];
  if (!IsPlain(value.type)) {
    return Unsupported("a ", value.type, " tensor cannot enter or leave a graph");
  }
  if (port.dim_order.rank() != 0 && (port.dim_order.rank() != value.shape.rank() || !port.dim_order.IsPermutation())) {
    return BadModel("dim order ", port.dim_order, " does not fit shape ", value.shape);
  }
  return {};
}

Status CheckPorts(const Graph& graph) {
  for (size_t i = 0; i < graph.inputs.size(); ++i) TARE_TRY(CheckPort(graph, graph.inputs[i]).In("input ", i));
  for (size_t i = 0; i < graph.outputs.size(); ++i) TARE_TRY(CheckPort(graph, graph.outputs[i]).In("output ", i));
  return {};
}

Status CheckDataFlow(const Graph& graph) {
  std::vector<bool> written(graph.values.size());
  for (size_t id = 0; id < written.size(); ++id) written[id] = graph.values[id].is_constant();
  const auto write = [&](ValueId id) {
    if (written[id]) return BadModel("value ", id, " is written twice");
    written[id] = true;
    return Status();
  };
  const auto read = [&](ValueId id) { return written[id] ? Status() : BadModel("value ", id, " is not written yet"); };

  for (const Port& port : graph.inputs) TARE_TRY(write(port.value));
  for (const State& state : graph.states) TARE_TRY(write(state.before));
  for (const Node& node : graph.nodes) {
    for (ValueId id : node.inputs) TARE_TRY(read(id).In(node));
    for (ValueId id : node.outputs) TARE_TRY(write(id).In(node));
  }
  for (const Port& port : graph.outputs) TARE_TRY(read(port.value).In("an output"));
  for (const State& state : graph.states) TARE_TRY(read(state.after).In("a state"));
  return {};
}

Status InferShapes(Graph& graph) {
  const bool dynamic = std::ranges::any_of(graph.inputs, [](const Port& port) { return port.dynamic_axes != 0; });
  std::vector<Shape> shapes;
  shapes.reserve(graph.values.size());
  for (const Value& value : graph.values) shapes.push_back(value.shape);
  std::vector<int64_t> sizes;
  if (graph.sizes != nullptr) {
    std::vector<Shape> inputs;
    inputs.reserve(graph.inputs.size());
    for (const Port& port : graph.inputs) inputs.push_back(shapes[port.value]);
    graph.sizes->Evaluate(inputs, sizes);
  }
  for (const Node& node : graph.nodes) {
    const Result<Shape> shape = InferShape(node, shapes, sizes);
    // Upper bounds need not fit each other as real shapes must. Each run checks its own.
    if (!shape.ok() && dynamic) continue;
    if (!shape.ok()) return BadModel(shape.status().message());
    for (ValueId id : node.outputs) graph.values[id].shape = shapes[id] = *shape;
  }
  return {};
}

}  // namespace

Status CheckGraphSize(size_t nodes, size_t values) {
  if (nodes <= kMaxNodes && values <= kMaxValues) return {};
  return Unsupported("the graph has ", nodes, " nodes and ", values, " values; the limits are ", kMaxNodes, " and ",
                     kMaxValues);
}

Status CheckValue(const Graph& graph, const Value& value) {
  const Quantization& quantization = value.quantization;
  if (static_cast<size_t>(value.type) >= kDataTypeCount) {
    return Unsupported("type ", static_cast<int>(value.type), " is unknown to this version of Tare");
  }
  if (value.shape.rank() == 0) return BadModel("has no axes; a scalar is [1]");
  TARE_TRY(value.shape.CheckLimits());
  if (value.is_constant()) {
    if (value.type == DataType::kQdint8) return BadModel("a qd8 tensor cannot be constant");
    TARE_TRY(CheckSlice(graph, *value.data, ByteSize(value.type, value.shape)));
  }
  if (value.type == DataType::kQdint8 && quantization.group_size != 0 && quantization.group_size != kActivationGroup) {
    return Unsupported("a qd8 tensor's group size must be 0 or ", kActivationGroup, ", not ", quantization.group_size);
  }
  if (!IsValidZeroPoint(value.type, quantization.zero_point)) {
    return BadModel("a ", value.type, " tensor cannot have zero point ", quantization.zero_point);
  }
  if (!std::isnormal(quantization.scale) || quantization.scale < 0) {
    return BadModel("its scale is ", quantization.scale, ", but must be positive and normal");
  }
  if (quantization.scales.has_value() != HasScaleTable(value.type)) {
    return BadModel("a ", value.type, " tensor ", quantization.scales ? "takes no" : "needs a", " table of scales");
  }
  if (!quantization.scales) return {};
  if (!value.is_constant()) return Unsupported("a ", value.type, " tensor must be constant");
  TARE_ASSIGN(const uint64_t table_size, ScaleTableSize(value));
  return CheckSlice(graph, *quantization.scales, table_size);
}

Status Validate(Graph& graph) {
  TARE_TRY(CheckGraphSize(graph.nodes.size(), graph.values.size()));
  for (size_t id = 0; id < graph.values.size(); ++id) TARE_TRY(CheckValue(graph, graph.values[id]).In("value ", id));
  for (const Node& node : graph.nodes) {
    if (static_cast<size_t>(node.op) >= kOpCount) {
      return Unsupported("node ", node.number, ": operator ", static_cast<int>(node.op),
                         " is unknown to this version of Tare");
    }
    TARE_TRY(CheckNode(graph, node).In(node));
  }
  TARE_TRY(CheckPorts(graph));
  TARE_TRY(CheckDataFlow(graph));
  TARE_TRY(InferShapes(graph));
  return CheckPorts(graph);  // again, since an output's rank may have changed
}

}  // namespace tare
