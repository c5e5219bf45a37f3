#include "backend/engines/xnnpack/subgraph.h"

#include "backend/engines/xnnpack/nodes.h"

namespace tare::xnnpack {
namespace {

// A private flag of XNNPACK's. Fusion corrupts a convolution's padding when it merges some clamps into it,
// and could change the layout of weights that were packed for the node alone.
constexpr uint32_t kNoOperatorFusion = 0x80000000;

// Whether this XNNPACK may run fp16 operators in fp32. The versions that do also have `alias_data`.
template <typename Table>
constexpr bool kWidensFp16 = requires(Table table) {
  table.alias_data;
};

xnn_datatype XnnpackType(DataType type) {
  switch (type) {
    case DataType::kFp32:
      return xnn_datatype_fp32;
    case DataType::kFp16:
      return xnn_datatype_fp16;
    case DataType::kBf16:
      return xnn_datatype_bf16;
    case DataType::kInt32:
      return xnn_datatype_int32;
    case DataType::kQint8:
      return xnn_datatype_qint8;
    case DataType::kQuint8:
      return xnn_datatype_quint8;
    case DataType::kQint32:
      return xnn_datatype_qint32;
    case DataType::kQcint8:
      return xnn_datatype_qcint8;
    case DataType::kQcint32:
      return xnn_datatype_qcint32;
    case DataType::kQcint4:
      return xnn_datatype_qcint4;
    case DataType::kQbint4:
      return xnn_datatype_qbint4;
    case DataType::kQdint8:
      return xnn_datatype_qdint8;
    case DataType::kInt64:
    case DataType::kQhint4:
    case DataType::kQbint8:
    case DataType::kFirstInPlanes:
    case DataType::kBool:
    case DataType::kFp64:
    case DataType::kInt16:
      break;
  }
  return xnn_datatype_invalid;
}

// At an odd depth, later XNNPACKs misread quantized input rows, and Arm's fp32 kernels read the weights' spare nibble.
// So the input gets a column of zeros. The weights have one already.
bool NeedsEvenRows(const Graph& graph, const Node& node) {
  const Value& weights = graph.input(node, 1);
  return IsFourBit(weights.type) && !WidensWeights(graph, node) && weights.shape[1] % 2 != 0;
}

}  // namespace

ValueId UnquantizedInput(const Graph& graph, const Node& node) {
  const ValueId input = node.inputs[0];
  if (graph.values[input].type != DataType::kQdint8) return input;
  // Validation has made sure that a convert comes before.
  const Node* convert = &node;
  while (convert->outputs[0] != input) --convert;
  return convert->inputs[0];
}

bool WidensWeights(const Graph& graph, const Node& node) {
  return graph.input(node, 1).type == DataType::kQcint4 &&
         (node.op != Op::kLinear || graph.input(node, 0).type == DataType::kQint8);
}

Status Check(xnn_status status, std::string_view what) {
  switch (status) {
    case xnn_status_success:
      return {};
    case xnn_status_out_of_memory:
      return OutOfMemory();
    case xnn_status_unsupported_hardware:
      return Unsupported("XNNPACK could not ", what, ": it has no kernel for this CPU");
    case xnn_status_unsupported_parameter:
      return Unsupported("XNNPACK could not ", what, ": its types, or the ratio of its scales, are out of range");
    case xnn_status_invalid_parameter:
      return Unsupported("XNNPACK could not ", what, ": it refuses this mix of types, quantization and attributes");
    default:
      return Unsupported("XNNPACK could not ", what, ": status ", static_cast<int>(status));
  }
}

Result<Subgraph> Subgraph::Create(uint32_t external_count) {
  TARE_TRY(Check(xnn_initialize(/*allocator=*/nullptr), "start"));
  xnn_subgraph_t subgraph = nullptr;
  TARE_TRY(Check(xnn_create_subgraph(external_count, 0, &subgraph), "create a subgraph"));
  return Subgraph(subgraph);
}

Result<uint32_t> Subgraph::DefineTensor(const Value& value, const void* data, const void* scales, uint32_t external_id,
                                        uint32_t flags) {
  const xnn_datatype type = XnnpackType(value.type);
  const Quantization& q = value.quantization;
  const size_t rank = value.shape.rank();
  const size_t* dims = value.shape.begin();
  uint32_t id = 0;
  xnn_status status = xnn_status_success;
  if (HasTensorScale(value.type)) {
    status = xnn_define_quantized_tensor_value(subgraph_.get(), type, q.zero_point, q.scale, rank, dims, data,
                                               external_id, flags, &id);
  } else if (HasChannelScales(value.type)) {
    status = xnn_define_channelwise_quantized_tensor_value_v2(subgraph_.get(), type, q.zero_point,
                                                              static_cast<const float*>(scales), rank, q.channel_axis,
                                                              dims, data, external_id, flags, &id);
  } else if (value.type == DataType::kQbint4) {
    status = xnn_define_blockwise_quantized_tensor_value(subgraph_.get(), type, q.zero_point,
                                                         static_cast<const uint16_t*>(scales), rank, q.channel_axis,
                                                         q.group_size, dims, data, external_id, flags, &id);
  } else if (value.type == DataType::kQdint8) {
    status = xnn_define_dynamically_quantized_tensor_value(subgraph_.get(), type, rank, q.row_rank, dims, external_id,
                                                           flags, &id);
  } else {
    status = xnn_define_tensor_value(subgraph_.get(), type, rank, dims, data, external_id, flags, &id);
  }
  TARE_TRY(Check(status, "define a tensor of it"));
  return id;
}

Result<uint32_t> Subgraph::DefineActivation(const Value& value, uint32_t external_id, uint32_t flags) {
  return DefineTensor({value.type, Shape::Filled(value.shape.rank(), 1), value.quantization}, nullptr, nullptr,
                      external_id, flags);
}

Result<uint32_t> Subgraph::Apply(const Graph& graph, const Node& node, uint32_t input, const Value& output) {
  TARE_ASSIGN(const uint32_t id, DefineActivation(output));
  TARE_TRY(DefineNode(graph, node, {&input, 1}, {&id, 1}));
  return id;
}

Result<uint32_t> Subgraph::DefineFeed(const Graph& graph, const Node& node, uint32_t source) {
  const bool padded = NeedsEvenRows(graph, node);
  const std::tuple key(node.inputs[0], node.op, padded);
  if (feeds_.contains(key)) return feeds_[key];

  const Value& value = graph.values[UnquantizedInput(graph, node)];
  uint32_t id = source;
  if (padded) {
    Padding padding{Shape::Filled(value.shape.rank(), 0), Shape::Filled(value.shape.rank(), 0)};
    padding.after[value.shape.rank() - 1] = 1;
    TARE_ASSIGN(id, Apply(graph, {.op = Op::kPad, .attributes = padding}, id, value));
  }
  // After an fp16 operator that XNNPACK has to run in fp32, it runs the rest so too, with weights in another layout.
  // This convert stops that, and is dropped where there is nothing to stop.
  if (kWidensFp16<xnn_weights_cache_provider> && value.type == DataType::kFp16) {
    TARE_ASSIGN(id, Apply(graph, {.op = Op::kConvert}, id, value));
  }
  if (const Value& input = graph.input(node, 0); input.type == DataType::kQdint8) {
    TARE_ASSIGN(id, Apply(graph, {.op = Op::kConvert}, id, input));
  }
  return feeds_[key] = id;
}

Status Subgraph::DefineWeights(const Graph& graph, const Node& node, const WeightPointers& pointers,
                               std::vector<uint32_t>& ids) {
  Value weights = graph.input(node, 1);
  if (node.op == Op::kDepthwiseConv) {
    weights.shape = Permute(weights.shape, {3, 1, 2, 0});
    weights.quantization.channel_axis = 0;
  }
  if (WidensWeights(graph, node)) {
    weights.type = DataType::kQcint8;
    weights.quantization.zero_point = 0;
  }
  if (NeedsEvenRows(graph, node)) ++weights.shape[1];
  TARE_ASSIGN(ids.emplace_back(), DefineTensor(weights, pointers.weights, pointers.scales, kInternal, 0));
  if (node.inputs.size() < 3) return {};
  Value bias = graph.input(node, 2);
  bias.shape = {static_cast<size_t>(bias.shape.element_count())};
  bias.quantization.channel_axis = 0;
  TARE_ASSIGN(ids.emplace_back(), DefineTensor(bias, pointers.bias, pointers.bias_scales, kInternal, 0));
  return {};
}

Status Subgraph::DefineNode(const Graph& graph, const Node& node, std::span<const uint32_t> inputs,
                            std::span<const uint32_t> outputs) {
  return Check(DefineOperator(subgraph_.get(), graph, node, inputs, outputs), "define it");
}

Result<Runtime> Subgraph::CreateRuntime(xnn_weights_cache_t provider, xnn_workspace_t workspace, pthreadpool_t pool) {
  xnn_runtime_t runtime = nullptr;
  TARE_TRY(Check(xnn_create_runtime_v4(subgraph_.get(), provider, workspace, pool, kNoOperatorFusion, &runtime),
                 "create it"));
  return Runtime(runtime);
}

}  // namespace tare::xnnpack
