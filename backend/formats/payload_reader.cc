#include "backend/formats/payload_reader.h"

#include <map>
#include <unordered_map>

#include "backend/formats/flatbuffer.h"
#include "backend/formats/payload_nodes.h"
#include "backend/formats/versions.h"
#include "backend/graph/validate.h"
#include "kernels/float16.h"

namespace tare {
namespace {

namespace xn = schema::payload;

// Header: "XH00" at 4; u32 graph offset at 10, u32 graph size at 14, u32 constants offset at 18, u64 size at 22.
// A legacy payload has none, and is a bare FlatBuffer.
constexpr size_t kHeaderSize = 30;
constexpr uint32_t kIsInput = 1;
constexpr uint32_t kIsOutput = 2;

constexpr std::pair<xn::Type, DataType> kTypes[] = {
    {xn::Type::Fp32, DataType::kFp32},       {xn::Type::Fp16, DataType::kFp16},
    {xn::Type::Bf16, DataType::kBf16},       {xn::Type::Int32, DataType::kInt32},
    {xn::Type::Qint8, DataType::kQint8},     {xn::Type::Quint8, DataType::kQuint8},
    {xn::Type::Qint32, DataType::kQint32},   {xn::Type::Qcint8, DataType::kQcint8},
    {xn::Type::Qcint32, DataType::kQcint32}, {xn::Type::Qcint4, DataType::kQcint4},
    {xn::Type::Qbint4, DataType::kQbint4},   {xn::Type::Qdint8, DataType::kQdint8},
};

Result<DataType> PayloadType(xn::Type type) {
  for (const auto& [stored, ours] : kTypes) {
    if (stored == type) return ours;
  }
  return Unsupported("type ", static_cast<int>(type), " is not one that ExecuTorch exports");
}

// torchao gives scales the type of the model, and the exporter stores their bytes without saying which that is.
bool HasNarrowChannelScales(const Value& weights) {
  const Quantization& quantization = weights.quantization;
  return HasChannelScales(weights.type) && quantization.channel_axis < weights.shape.rank() &&
         quantization.scales->size == uint64_t{weights.shape[quantization.channel_axis]} * sizeof(uint16_t);
}

class PayloadReader {
 public:
  PayloadReader(const ModelBytes& bytes, const FindNamedData& find_named)
      : graph_bytes_(bytes), find_named_(find_named) {}

  Result<Payload> Read() && {
    TARE_TRY(ReadHeader());
    TARE_ASSIGN(root_, VerifyFlatBuffer<xn::Graph>(graph_bytes_, "the payload's graph"));
    const auto& values = OrEmpty(root_->values());
    const auto& nodes = OrEmpty(root_->nodes());
    TARE_TRY(CheckGraphSize(nodes.size(), values.size()));
    graph().values.reserve(values.size());
    graph().nodes.reserve(nodes.size());
    for (uint32_t i = 0; i < values.size(); ++i) TARE_TRY(ReadValue(*values[i]).In("value ", i));
    for (uint32_t i = 0; i < nodes.size(); ++i) TARE_TRY(ReadNode(*nodes[i], i).In("node ", i));
    for (const auto& [argument, id] : inputs_) {
      graph().inputs.push_back({.value = id, .dynamic_axes = Port::kAllAxes});
      payload_.input_arguments.push_back(argument);
    }
    for (const auto& [argument, id] : outputs_) {
      graph().outputs.push_back({.value = id});
      payload_.output_arguments.push_back(argument);
    }
    return std::move(payload_);
  }

 private:
  Graph& graph() { return payload_.graph; }

  Status ReadHeader() {
    const ModelBytes whole = graph_bytes_;
    TARE_TRY(CheckPayloadVersion(whole));
    TARE_ASSIGN(const SharedBytes head, whole.Head(kHeaderSize));
    const Bytes header = head.bytes;
    if (!HasTag(header, 4, "XH00")) return {};
    TARE_TRY(whole.Part(0, kHeaderSize, "the payload's header").status());
    TARE_ASSIGN(graph_bytes_,
                whole.Part(LoadUnaligned<uint32_t>(header, 10), LoadUnaligned<uint32_t>(header, 14), "the graph"));
    const auto constants_size = LoadUnaligned<uint64_t>(header, 22);
    TARE_ASSIGN(constant_area_, whole.Part(constants_size == 0 ? 0 : LoadUnaligned<uint32_t>(header, 18),
                                           constants_size, "the constant area"));
    return {};
  }

  Result<Constant> Locate(uint32_t index) {
    if (OrEmpty(root_->embedded_constants()).size() > 1 || OrEmpty(root_->constants()).size() == 0) {
      TARE_ASSIGN(const auto* embedded, TableAt(root_->embedded_constants(), index, "constant"));
      return graph_bytes_.PartAt(BytesIn(embedded->bytes())).AsConstant(Concat("inline constant ", index));
    }
    TARE_ASSIGN(const auto* location, TableAt(root_->constants(), index, "constant"));
    if (!TextOf(location->name()).empty()) return find_named_(TextOf(location->name()), location->size());
    const std::string name = Concat("inline constant ", index);
    TARE_ASSIGN(const ModelBytes part, constant_area_.Part(location->offset(), location->size(), name));
    return part.AsConstant(name);
  }

  Result<ConstantSlice> ReadConstant(uint32_t index) {
    if (const auto known = by_index_.find(index); known != by_index_.end()) return known->second;
    TARE_ASSIGN(Constant constant, Locate(index));
    const auto [named, is_new] = by_name_.try_emplace(constant.name);
    if (is_new) named->second = graph().AddConstant(std::move(constant));
    return by_index_[index] = named->second;
  }

  std::string InlineScalesName() { return Concat("inline scales of value ", graph().values.size()); }

  // Rounds as ExecuTorch does, which is not to nearest even.
  Result<ConstantSlice> ConvertGroupScales(const flatbuffers::Vector<float>& scales) {
    converted_scales_ += scales.size();
    if (converted_scales_ > graph_bytes_.size()) return BadModel("its scales belong to other values too");
    std::vector<uint16_t> converted;
    converted.reserve(scales.size());
    for (float scale : scales) converted.push_back(TruncateToBf16(scale * 1.00389105f));
    return graph().AddConstant(Constant::CopyOf(InlineScalesName(), std::as_bytes(std::span(converted))));
  }

  Status ReadQuantization(const xn::QuantizedTensor& tensor, Value& value) {
    Quantization& result = value.quantization;
    if (IsFourBit(value.type)) result.zero_point = 8;
    if (const auto* whole = tensor.quantization_as_PerTensor(); whole != nullptr && HasTensorScale(value.type)) {
      result = {.scale = whole->scale(), .zero_point = whole->zero_point()};
    } else if (const auto* row = tensor.quantization_as_PerRow(); row != nullptr && value.type == DataType::kQdint8) {
      result.row_rank = row->row_rank();
    } else if (const auto* channel = tensor.quantization_as_PerChannel(); channel && HasChannelScales(value.type)) {
      result.channel_axis = channel->channel_axis();
      const ModelBytes inline_scales = graph_bytes_.PartAt(BytesIn(channel->scales()));
      TARE_ASSIGN(result.scales, channel->scales_constant() != 0
                                     ? ReadConstant(channel->scales_constant())
                                     : graph().AddConstant(inline_scales.AsConstant(InlineScalesName())));
    } else if (const auto* group = tensor.quantization_as_PerGroup(); group && value.type == DataType::kQbint4) {
      result.channel_axis = group->channel_axis();
      result.group_size = group->group_size();
      TARE_ASSIGN(result.scales, group->scales_constant() != 0 ? ReadConstant(group->scales_constant())
                                                               : ConvertGroupScales(OrEmpty(group->scales())));
    } else {
      return BadModel("its quantization does not fit type ", value.type);
    }
    return {};
  }

  Status ReadValue(const xn::Value& stored) {
    const xn::QuantizedTensor* quantized = stored.tensor_as_QuantizedTensor();
    const xn::Tensor* tensor = quantized != nullptr ? quantized->tensor() : stored.tensor_as_Tensor();
    if (tensor == nullptr) return BadModel("is no tensor");
    Value value;
    TARE_ASSIGN(value.type, PayloadType(tensor->type()));
    TARE_ASSIGN(value.shape, ShapeIn(tensor->shape()));
    if (value.shape.rank() == 0) value.shape = {1};
    if (quantized != nullptr) {
      TARE_TRY(ReadQuantization(*quantized, value));
    } else if (value.type >= DataType::kQint8) {
      return BadModel("a ", value.type, " tensor lacks its quantization");
    }
    if (tensor->constant() != 0) {
      TARE_ASSIGN(value.data, ReadConstant(tensor->constant()));
    }

    ValueId id = graph().AddValue(value);
    if ((tensor->direction() & kIsInput) != 0) inputs_.emplace(tensor->argument(), id);
    if ((tensor->direction() & kIsOutput) != 0) outputs_.emplace(tensor->argument(), id);
    if (tensor->quantize_to() != xn::Type::None) {
      if (tensor->quantize_to() != xn::Type::Qint8) return Unsupported("inputs can be quantized to qint8 only");
      const ValueId rows = graph().AddValue({DataType::kQdint8, value.shape});
      graph().nodes.push_back({.op = Op::kConvert, .inputs = {id}, .outputs = {rows}});
      id = rows;
    }
    return ids_.emplace(tensor->id(), id).second ? Status() : BadModel("id ", tensor->id(), " is used twice");
  }

  Status ReadNode(const xn::Node& stored, uint32_t number) {
    TARE_ASSIGN(Node node, ReadPayloadNode(stored));
    node.number = number;
    for (std::vector<ValueId>* operands : {&node.inputs, &node.outputs}) {
      for (ValueId& id : *operands) {
        const auto known = ids_.find(id);
        if (known == ids_.end()) return BadModel("there is no value ", id);
        id = known->second;
      }
    }
    if (ClassOf(node.op) == OpClass::kWeighted && HasNarrowChannelScales(graph().input(node, 1))) {
      return Unsupported("the exporter wrote the scales of this ", node.op,
                         " layer's channels in 16 bits, where a payload needs fp32; quantize with fp32 scales");
    }
    // Argmax positions, and whatever moves them, are declared fp32.
    if (node.op == Op::kArgMaxPool) graph().values[node.outputs[1]].type = DataType::kInt32;
    if (ClassOf(node.op) == OpClass::kMove && graph().input(node, 0).type == DataType::kInt32) {
      graph().values[node.outputs[0]].type = DataType::kInt32;
    }
    graph().nodes.push_back(std::move(node));
    return {};
  }

  ModelBytes graph_bytes_;
  ModelBytes constant_area_;
  const FindNamedData& find_named_;
  const xn::Graph* root_ = nullptr;

  Payload payload_;
  std::unordered_map<uint32_t, ValueId> ids_;  // by the payload's id
  std::multimap<uint32_t, ValueId> inputs_;    // by argument
  std::multimap<uint32_t, ValueId> outputs_;
  std::unordered_map<uint32_t, ConstantSlice> by_index_;
  std::unordered_map<std::string, ConstantSlice> by_name_;
  uint64_t converted_scales_ = 0;
};

}  // namespace

Constant AsNamedData(Constant constant) {
  const std::string_view digits = std::string_view(constant.name).substr(constant.name.rfind('_') + 1);  // or all of it
  if (const std::optional<Sha256> hash = ParseSha256(digits)) constant.hash = *hash;
  constant.named = true;
  return constant;
}

bool PayloadIgnoresDimOrder(const Shape& declared, const Shape& logical, const Shape& dim_order) {
  if (declared.rank() != logical.rank() || dim_order.rank() != logical.rank()) return false;
  Shape long_axes;
  for (const size_t axis : dim_order) {
    if (declared[axis] != 1) {
      long_axes.push_back(axis);
    } else if (logical[axis] != 1) {
      return false;
    }
  }
  return std::ranges::is_sorted(long_axes);
}

bool LooksLikePayload(Bytes bytes) {
  return !VersionMark(bytes, 4, "XH").empty() || !VersionMark(bytes, 4, "XN").empty();
}

Result<Payload> ReadPayload(const ModelBytes& bytes, const FindNamedData& find_named) {
  return PayloadReader(bytes, find_named).Read();
}

}  // namespace tare
