#include "backend/formats/tare_tables.h"

#include <tare_model_generated.h>

namespace tare {
namespace {

namespace wire = schema::model;
using Builder = flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

template <typename T, typename... Kinds>
concept OneOf = (std::same_as<T, Kinds> || ...);

template <typename Range>
auto Numbers(Builder& b, const Range& numbers) {
  return b.CreateVector(std::vector<uint32_t>(numbers.begin(), numbers.end()));
}

template <typename Kind>
requires OneOf<Kind, std::monostate, Ordering, RangeParams, NewExtents, Strided, Indexing, IndexLimit, RopePairing,
               AttentionParams>
    Offset<void> Table(Builder&, const Kind&) {
  return {};  // none, or those of operators that the writer has refused
}
Offset<wire::Slope> Table(Builder& b, const Slope& a) { return wire::CreateSlope(b, a.value); }
Offset<wire::Product> Table(Builder& b, const Product& a) { return wire::CreateProduct(b, a.transposed); }
Offset<wire::Reduction> Table(Builder& b, const Reduction& a) { return wire::CreateReduction(b, a.keep_dims); }
Offset<wire::Axis> Table(Builder& b, const Axis& a) { return wire::CreateAxis(b, a.index); }
Offset<wire::Norm> Table(Builder& b, const Norm& a) { return wire::CreateNorm(b, a.epsilon); }
Offset<wire::Heads> Table(Builder& b, const Heads& a) { return wire::CreateHeads(b, a.size, a.capacity, a.window); }
Offset<wire::LengthLimit> Table(Builder& b, const LengthLimit& a) { return wire::CreateLengthLimit(b, a.tokens); }
Offset<wire::Routing> Table(Builder& b, const Routing& a) {
  return wire::CreateRouting(b, a.experts_per_token, a.normalize);
}
Offset<wire::NewShape> Table(Builder& b, const NewShape& a) { return wire::CreateNewShape(b, Numbers(b, a.shape)); }
Offset<wire::Permutation> Table(Builder& b, const Permutation& a) {
  return wire::CreatePermutation(b, Numbers(b, a.order));
}
Offset<wire::Resizing> Table(Builder& b, const Resizing& a) {
  return wire::CreateResizing(b, a.height, a.width, a.align_corners);
}

Offset<wire::Convolution> Table(Builder& b, const Convolution& a) {
  const auto window = std::bit_cast<wire::Window>(a.window);
  return wire::CreateConvolution(b, &window, a.groups, a.extra_rows, a.extra_columns);
}

Offset<wire::Pooling> Table(Builder& b, const Pooling& a) {
  const auto window = std::bit_cast<wire::Window>(a.window);
  return wire::CreatePooling(b, &window);
}

Offset<wire::Region> Table(Builder& b, const Region& a) {
  const auto offsets = Numbers(b, a.offsets);
  return wire::CreateRegion(b, offsets, Numbers(b, a.sizes));
}

Offset<wire::Padding> Table(Builder& b, const Padding& a) {
  const auto before = Numbers(b, a.before);
  return wire::CreatePadding(b, before, Numbers(b, a.after), a.fill);
}

template <typename T>
std::pair<wire::Attributes, Offset<void>> AsUnion(Offset<T> table) {
  constexpr wire::Attributes kKind = wire::AttributesTraits<T>::enum_value;  // which has no address to bind to
  return {kKind, table.Union()};
}

Offset<wire::Node> WriteNode(Builder& b, const Node& node) {
  const auto inputs = Numbers(b, node.inputs);
  const auto outputs = Numbers(b, node.outputs);
  const auto [kind, table] = std::visit([&](const auto& a) { return AsUnion(Table(b, a)); }, node.attributes);
  const wire::Limits limits(node.limits.min, node.limits.max);
  return wire::CreateNode(b, static_cast<uint16_t>(node.op), inputs, outputs, kind, table,
                          node.limits == Limits() ? nullptr : &limits);
}

auto WritePorts(Builder& b, const std::vector<Port>& ports) {
  return b.CreateVector<Offset<wire::Port>>(ports.size(), [&](size_t i) {
    return wire::CreatePort(b, ports[i].value, ports[i].dynamic_axes, Numbers(b, ports[i].dim_order), ports[i].scalar);
  });
}

// `constants` maps the graph's constants to the file's.
Offset<wire::Value> WriteValue(Builder& b, const Value& value, std::span<const uint32_t> constants) {
  const auto stored = [&](const std::optional<ConstantSlice>& slice) {
    return slice ? wire::ConstantSlice(constants[slice->constant], slice->offset, slice->size) : wire::ConstantSlice();
  };
  const Quantization& q = value.quantization;
  const wire::ConstantSlice data = stored(value.data);
  const wire::ConstantSlice scales = stored(q.scales);
  return wire::CreateValue(b, static_cast<uint8_t>(value.type), Numbers(b, value.shape), value.data ? &data : nullptr,
                           q.scales ? &scales : nullptr, q.scale, q.zero_point, q.channel_axis, q.group_size,
                           q.row_rank);
}

Offset<wire::Method> WriteMethod(Builder& b, const StoredMethod& method) {
  const Graph& graph = method.graph;
  const auto name = b.CreateString(method.name);
  const auto values = b.CreateVector<Offset<wire::Value>>(
      graph.values.size(), [&](size_t i) { return WriteValue(b, graph.values[i], method.constants); });
  const auto nodes =
      b.CreateVector<Offset<wire::Node>>(graph.nodes.size(), [&](size_t i) { return WriteNode(b, graph.nodes[i]); });
  const auto inputs = WritePorts(b, graph.inputs);
  return wire::CreateMethod(b, name, values, nodes, inputs, WritePorts(b, graph.outputs));
}

auto WriteConstants(Builder& b, const std::vector<StoredConstant>& constants) {
  return b.CreateVector<Offset<wire::Constant>>(constants.size(), [&](size_t i) {
    const wire::Digest digest(constants[i].digest.low, constants[i].digest.high);
    return wire::CreateConstant(b, b.CreateString(constants[i].name), constants[i].offset, constants[i].size, &digest);
  });
}

}  // namespace

SharedBytes TareTables::Serialize() const {
  const auto owner = std::make_shared<Builder>();
  Builder& b = *owner;
  const auto method_list =
      b.CreateVector<Offset<wire::Method>>(methods.size(), [&](size_t i) { return WriteMethod(b, methods[i]); });
  const auto constant_list = WriteConstants(b, constants);
  b.Finish(wire::CreateModel(b, method_list, constant_list, WriteConstants(b, metadata)));
  return {std::as_bytes(std::span(b.GetBufferPointer(), b.GetSize())), owner};
}

}  // namespace tare
