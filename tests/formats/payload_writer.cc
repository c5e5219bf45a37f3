#include "tests/formats/payload_writer.h"

#include <xnnpack_payload_generated.h>

namespace tare::test {
namespace {

namespace xn = schema::payload;
using flatbuffers::Offset;

std::string Text(Bytes bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

std::string Sha256Name(Bytes bytes) {
  Sha256Stream stream;
  stream.Add(bytes);
  std::string name;
  for (uint8_t byte : stream.Finish()) name += {"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
  return name;
}

class Writer {
 public:
  explicit Writer(const PayloadStyle& style) : style_(style) { AddConstant({}, ""); }

  WrittenPayload Write(const Layer& layer, uint32_t rows) && {
    const auto n = static_cast<uint32_t>(layer.n);
    const auto k = static_cast<uint32_t>(layer.k);
    // Ids are not positions.
    enum : uint32_t { kInput = 70, kRows = 60, kWeights = 50, kBias = 40, kOutput = 30 };
    AddPlain(
        Tensor(xn::Type::Fp32, {rows, k}, 0, 0, 1, kInput, style_.quantize_by_flag ? xn::Type::Qint8 : xn::Type::None));
    AddPlain(Tensor(xn::Type::Fp32, {rows, n}, 0, 1, 2, kOutput));
    AddPlain(Tensor(xn::Type::Fp32, {n}, AddConstant(std::as_bytes(std::span(layer.bias)), ""), 0, 0, kBias));
    AddWeights(layer, Tensor(layer.type == DataType::kQbint4 ? xn::Type::Qbint4 : xn::Type::Qcint8, {n, k},
                             AddConstant(layer.weights, ""), 0, 0, kWeights));
    std::vector<Offset<xn::Node>> nodes;
    if (!style_.quantize_by_flag) {
      AddQuantized(Tensor(xn::Type::Qdint8, {rows, k}, 0, 0, 0, kRows), xn::CreatePerRow(b_, 1));
      nodes.push_back(xn::CreateNode(b_, xn::Operation::Convert, xn::CreateUnary(b_, kInput, kRows).Union()));
    }
    const auto linear =
        xn::CreateLinear(b_, style_.quantize_by_flag ? kInput : kRows, kWeights, kBias, kOutput, style_.linear_flags);
    nodes.push_back(xn::CreateNode(b_, xn::Operation::Linear, linear.Union()));

    const bool legacy = style_.constants == PayloadStyle::kEmbedded;
    b_.Finish(xn::CreateGraphDirect(b_, &nodes, &values_, &embedded_, &locations_), legacy ? "XN00" : "XN01");
    result_.bytes = Text(std::as_bytes(std::span(b_.GetBufferPointer(), b_.GetSize())));
    if (!legacy) AddHeader();
    return std::move(result_);
  }

 private:
  uint32_t AddConstant(Bytes bytes, const std::string& prefix) {
    if (style_.constants == PayloadStyle::kEmbedded) {
      embedded_.push_back(xn::CreateEmbeddedConstant(
          b_, b_.CreateVector(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size())));
    } else if (style_.constants == PayloadStyle::kNamed && !bytes.empty()) {
      result_.named.emplace_back(prefix + Sha256Name(bytes), Text(bytes));
      locations_.push_back(
          xn::CreateConstantLocationDirect(b_, ~uint64_t{0}, bytes.size(), result_.named.back().first.c_str()));
    } else {
      locations_.push_back(xn::CreateConstantLocation(b_, area_.size(), bytes.size()));
      area_ += Text(bytes);
    }
    return embedded_.size() + locations_.size() - 1;
  }

  Offset<xn::Tensor> Tensor(xn::Type type, const std::vector<uint32_t>& shape, uint32_t constant, uint32_t argument,
                            uint32_t direction, uint32_t id, xn::Type quantize_to = xn::Type::None) {
    return xn::CreateTensorDirect(b_, type, &shape, constant, argument, direction, id, quantize_to);
  }

  void AddPlain(Offset<xn::Tensor> tensor) {
    values_.push_back(xn::CreateValue(b_, xn::AnyTensor::Tensor, tensor.Union()));
  }

  template <typename Table>
  void AddQuantized(Offset<xn::Tensor> tensor, Offset<Table> table) {
    const auto both = xn::CreateQuantizedTensor(b_, tensor, xn::QuantizationTraits<Table>::enum_value, table.Union());
    values_.push_back(xn::CreateValue(b_, xn::AnyTensor::QuantizedTensor, both.Union()));
  }

  void AddWeights(const Layer& layer, Offset<xn::Tensor> tensor) {
    const bool grouped = layer.type == DataType::kQbint4;
    const Array table = MakeArray(grouped ? DataType::kBf16 : DataType::kFp32, {layer.scales.size()}, layer.scales);
    const std::vector<float>* scales = style_.inline_scales ? &layer.scales : nullptr;
    const uint32_t constant = style_.inline_scales ? 0 : AddConstant(table.bytes, "scale_");
    if (grouped)
      return AddQuantized(tensor,
                          xn::CreatePerGroupDirect(b_, scales, 0, static_cast<int>(layer.group_size), constant));
    AddQuantized(tensor, xn::CreatePerChannelDirect(b_, scales, 0, constant));
  }

  void AddHeader() {
    const auto graph_size = static_cast<uint32_t>(result_.bytes.size());
    const std::string header = Text(BytesOf(uint32_t{0})) + "XH00" + Text(BytesOf(uint16_t{30})) +
                               Text(BytesOf(uint32_t{32})) + Text(BytesOf(graph_size)) +
                               Text(BytesOf(32 + graph_size)) + Text(BytesOf(uint64_t{area_.size()}));
    result_.bytes = header + std::string(2, '\0') + result_.bytes + area_;
  }

  const PayloadStyle& style_;
  flatbuffers::FlatBufferBuilder b_;
  std::vector<Offset<xn::Value>> values_;
  std::vector<Offset<xn::EmbeddedConstant>> embedded_;
  std::vector<Offset<xn::ConstantLocation>> locations_;
  std::string area_;
  WrittenPayload result_;
};

}  // namespace

WrittenPayload WritePayload(const Layer& layer, uint32_t rows, const PayloadStyle& style) {
  return Writer(style).Write(layer, rows);
}

}  // namespace tare::test
