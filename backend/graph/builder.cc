#include "backend/graph/builder.h"

#include "backend/graph/validate.h"

namespace tare {

ValueId GraphBuilder::AddValue(const Value& value) {
  if (first_error_.ok()) first_error_ = CheckValue(graph_, value).In("value ", graph_.values.size());
  shapes_.push_back(value.shape);
  return graph_.AddValue(value);
}

ValueId GraphBuilder::Input(DataType type, const Shape& shape, uint32_t dynamic_axes,
                            const Quantization& quantization) {
  const ValueId id = AddValue({type, shape, quantization});
  graph_.inputs.push_back({.value = id, .dynamic_axes = dynamic_axes});
  return id;
}

void GraphBuilder::Output(ValueId value) { graph_.outputs.push_back({.value = value}); }

ValueId GraphBuilder::Constant(const std::string& name, DataType type, const Shape& shape, Bytes data,
                               const Quantization& quantization) {
  return AddValue({type, shape, quantization, graph_.AddConstant(Constant::CopyOf(name, data))});
}

ValueId GraphBuilder::Constant(const std::string& name, const Shape& shape, std::span<const float> data) {
  return Constant(name, DataType::kFp32, shape, std::as_bytes(data));
}

ValueId GraphBuilder::Refer(tare::Constant data, DataType type, const Shape& shape,
                            std::optional<tare::Constant> scales, uint32_t group_size) {
  Quantization quantization{.zero_point = IsFourBit(type) ? 8 : 0, .group_size = group_size};
  if (scales) quantization.scales = graph_.AddConstant(*std::move(scales));
  return AddValue({type, shape, quantization, graph_.AddConstant(std::move(data))});
}

ValueId GraphBuilder::PerChannelConstant(const std::string& name, DataType type, const Shape& shape, Bytes data,
                                         std::span<const float> scales, uint32_t channel_axis) {
  const ConstantSlice table = graph_.AddConstant(Constant::CopyOf(name + ".scales", std::as_bytes(scales)));
  return Constant(name, type, shape, data,
                  {.zero_point = IsFourBit(type) ? 8 : 0, .scales = table, .channel_axis = channel_axis});
}

ValueId GraphBuilder::Qb4Constant(const std::string& name, const Shape& shape, Bytes nibbles,
                                  std::span<const uint16_t> bf16_scales, uint32_t group_size) {
  const ConstantSlice table = graph_.AddConstant(Constant::CopyOf(name + ".scales", std::as_bytes(bf16_scales)));
  return Constant(name, DataType::kQbint4, shape, nibbles,
                  {.zero_point = 8, .scales = table, .group_size = group_size});
}

ValueId GraphBuilder::Add(Op op, std::vector<ValueId> inputs, const Attributes& attributes, const Limits& limits) {
  Value like;
  const bool takes_indices = op == Op::kGather || op == Op::kRotaryTable;
  if (!takes_indices && !inputs.empty() && inputs[0] < graph_.values.size() &&
      graph_.values[inputs[0]].type != DataType::kQdint8) {
    like = graph_.values[inputs[0]];
  }
  return AddAs(like.type, like.quantization, op, std::move(inputs), attributes, limits);
}

ValueId GraphBuilder::AddAs(DataType type, const Quantization& quantization, Op op, std::vector<ValueId> inputs,
                            const Attributes& attributes, const Limits& limits) {
  Node node{.op = op,
            .inputs = std::move(inputs),
            .outputs = {AddValue({type, {1}, quantization})},
            .attributes = attributes.index() == 0 ? TraitsOf(op).attributes : attributes,
            .limits = limits,
            .number = static_cast<uint32_t>(graph_.nodes.size())};
  if (op == Op::kArgMaxPool) node.outputs.push_back(AddValue({DataType::kInt32, {1}}));
  if (first_error_.ok()) first_error_ = InferOutputs(node);
  return graph_.nodes.emplace_back(std::move(node)).outputs[0];
}

ValueId GraphBuilder::QuantizeRows(ValueId input, uint32_t row_rank, uint32_t group_size) {
  return AddAs(DataType::kQdint8, {.group_size = group_size, .row_rank = row_rank}, Op::kConvert, {input});
}

Status GraphBuilder::InferOutputs(const Node& node) {
  TARE_TRY(CheckNode(graph_, node).In(node));
  TARE_ASSIGN(const Shape shape, InferShape(node, shapes_));
  for (ValueId id : node.outputs) graph_.values[id].shape = shapes_[id] = shape;
  return {};
}

Result<Graph> GraphBuilder::Build() && {
  TARE_TRY(first_error_);
  TARE_TRY(Validate(graph_));
  return std::move(graph_);
}

}  // namespace tare
