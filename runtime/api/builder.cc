// Builders: from the flat structs of the C API to a graph.

#include "backend/graph/builder.h"

#include <utility>

#include "backend/formats/tare_file.h"
#include "runtime/api/boundary.h"

struct tare_builder {  // NOLINT(readability-identifier-naming)
  tare::GraphBuilder graph;
  // The first call that failed before it reached `graph`. Out of memory, it may have left that half changed.
  tare::Status mistake;
  std::vector<tare::NamedGraph> methods;
};

namespace tare::api {
namespace {

constexpr tare_value kNoValue = UINT32_MAX;

static_assert(TARE_FIRST_GGUF_FORMAT == static_cast<int>(DataType::kFirstInPlanes), "the two lists are in one order");

uint32_t OrOne(uint32_t number) { return std::max(number, 1U); }

Result<tare_tensor> ReadTensor(const tare_tensor* given) {
  TARE_TRY(Require(given, "the tensor"));
  TARE_ASSIGN(const tare_tensor tensor, ReadStruct(given, "tare_tensor"));
  if (static_cast<size_t>(tensor.type) <= TARE_QB8) return tensor;
  return BadArgument("there is no type ", static_cast<int>(tensor.type));
}

DataType TypeOf(const tare_tensor& tensor) { return static_cast<DataType>(tensor.type); }

Quantization QuantizationOf(const tare_tensor& tensor) {
  if (HasTensorScale(TypeOf(tensor))) return {.scale = tensor.scale, .zero_point = tensor.zero_point};
  return {.group_size = tensor.type == TARE_QD8 ? tensor.group_size : 0, .row_rank = OrOne(tensor.row_rank)};
}

// The caller's table may lie at any alignment.
template <typename Scale>
Result<std::vector<Scale>> ReadScales(const tare_input& table) {
  TARE_TRY(Require(table.data, "the table of scales"));
  if (table.size == 0 || table.size % sizeof(Scale) != 0) {
    return BadArgument("the scales have ", table.size, " bytes, but each takes ", sizeof(Scale));
  }
  std::vector<Scale> scales(table.size / sizeof(Scale));
  std::memcpy(scales.data(), table.data, table.size);
  return scales;
}

Result<ValueId> AddInput(GraphBuilder& graph, const tare_tensor* given) {
  TARE_ASSIGN(const tare_tensor tensor, ReadTensor(given));
  TARE_ASSIGN(const Shape shape, ReadShape(tensor.shape));
  if (tensor.dynamic_axes >> shape.rank() != 0) return BadArgument("dynamic_axes names an axis that ", shape, " lacks");
  return graph.Input(TypeOf(tensor), shape, tensor.dynamic_axes, QuantizationOf(tensor));
}

Result<ValueId> AddConstant(GraphBuilder& graph, const tare_tensor* given) {
  TARE_ASSIGN(const tare_tensor tensor, ReadTensor(given));
  TARE_ASSIGN(const Shape shape, ReadShape(tensor.shape));
  TARE_ASSIGN(const Bytes data, ReadArray(static_cast<const std::byte*>(tensor.data.data), tensor.data.size, "data"));
  const std::string name = tensor.name != nullptr ? tensor.name : "unnamed";
  const DataType type = TypeOf(tensor);
  if (HasGroupScales(type)) {
    TARE_ASSIGN(const auto scales, ReadScales<uint16_t>(tensor.scales).In(name));
    return graph.Refer(Constant::CopyOf(name, data), type, shape,
                       Constant::CopyOf(name + ".scales", std::as_bytes(std::span(scales))), tensor.group_size);
  }
  if (HasChannelScales(type)) {
    TARE_ASSIGN(const auto scales, ReadScales<float>(tensor.scales).In(name));
    return graph.PerChannelConstant(name, type, shape, data, scales, tensor.channel_axis);
  }
  return graph.Constant(name, type, shape, data, QuantizationOf(tensor));
}

Result<Op> FindOp(const char* name) {
  TARE_TRY(Require(name, "the operator"));
  for (size_t i = 0; i < kOpCount; ++i) {
    if (const auto op = static_cast<Op>(i); IsStored(op) && ToString(op) == name) return op;
  }
  return BadArgument("there is no operator '", name, "'");
}

Window WindowOf(const tare_window& window) {
  return {.height = OrOne(window.size[0]),
          .width = OrOne(window.size[1]),
          .stride_y = OrOne(window.stride[0]),
          .stride_x = OrOne(window.stride[1]),
          .dilation_y = OrOne(window.dilation[0]),
          .dilation_x = OrOne(window.dilation[1]),
          .pad_top = window.pad_before[0],
          .pad_right = window.pad_after[1],
          .pad_bottom = window.pad_after[0],
          .pad_left = window.pad_before[1]};
}

// Visits the kind of attributes that an operator takes, and gives the node's.
struct AttributeReader {
  using Read = Result<Attributes>;

  Read operator()(std::monostate none) const { return none; }
  Read operator()(const Slope&) const { return Slope{node.slope}; }
  Read operator()(const Product&) const { return Product{node.transposed}; }
  Read operator()(const Convolution&) const {
    return Convolution{WindowOf(node.window), OrOne(node.groups), node.output_padding[0], node.output_padding[1]};
  }
  Read operator()(const Pooling&) const { return Pooling{WindowOf(node.window)}; }
  Read operator()(const Reduction&) const { return Reduction{node.keep_dims}; }
  Read operator()(const Resizing&) const {
    if (shape.rank() != 2 || !shape.CheckLimits().ok()) return BadArgument(shape, " is not a height and a width");
    return Resizing{static_cast<uint32_t>(shape[0]), static_cast<uint32_t>(shape[1]), node.align_corners};
  }
  Read operator()(const Permutation&) const { return Permutation{order}; }
  Read operator()(const NewShape&) const { return NewShape{shape}; }
  Read operator()(const Region&) const { return Region{before, shape}; }
  Read operator()(const Padding&) const { return Padding{before, after, node.fill}; }
  Read operator()(const Axis&) const { return Axis{node.axis}; }
  Read operator()(const Norm&) const { return Norm{node.epsilon}; }
  Read operator()(const Heads&) const { return Heads{node.head_size, node.capacity, node.window.size[0]}; }
  Read operator()(const LengthLimit&) const { return LengthLimit{node.capacity}; }
  Read operator()(const Routing&) const { return Routing{node.experts_per_token, node.normalize}; }
  Read operator()(const auto&) const { return BadArgument("the builder has no such operator"); }

  const tare_node& node;
  Shape shape, order, before, after;
};

Result<Attributes> ReadAttributes(Op op, const tare_node& node) {
  AttributeReader reader{node};
  TARE_ASSIGN(reader.shape, ReadShape(node.shape));
  TARE_ASSIGN(reader.order, ReadShape(node.order));
  TARE_ASSIGN(reader.before, ReadShape(node.before));
  TARE_ASSIGN(reader.after, ReadShape(node.after));
  return std::visit(reader, TraitsOf(op).attributes);
}

Result<ValueId> AddNode(GraphBuilder& graph, const tare_node* given) {
  TARE_TRY(Require(given, "the node"));
  TARE_ASSIGN(const tare_node node, ReadStruct(given, "tare_node"));
  TARE_ASSIGN(const Op op, FindOp(node.op));
  TARE_ASSIGN(const auto listed, ReadArray(node.inputs, node.input_count, "the list of inputs").In(op));
  TARE_ASSIGN(const Attributes attributes, ReadAttributes(op, node).In(op));
  std::vector<ValueId> inputs(listed.begin(), listed.end());
  const Limits limits = node.clamp || op == Op::kClamp ? Limits{node.min, node.max} : Limits();
  if (node.output == nullptr) return graph.Add(op, std::move(inputs), attributes, limits);
  TARE_ASSIGN(const tare_tensor output, ReadTensor(node.output).In(op));
  return graph.AddAs(TypeOf(output), QuantizationOf(output), op, std::move(inputs), attributes, limits);
}

template <typename Struct>
tare_value Add(tare_builder* builder, Result<ValueId> (*add)(GraphBuilder&, const Struct*), const Struct* given) {
  tare_value value = kNoValue;
  if (builder == nullptr || !builder->mistake.ok()) return value;
  try {
    builder->mistake = CatchOutOfMemory([&]() -> Status {
      TARE_ASSIGN(value, add(builder->graph, given));
      return {};
    });
  } catch (const std::length_error&) {
    builder->mistake = OutOfMemory();
  }
  return value;
}

}  // namespace
}  // namespace tare::api

using namespace tare;
using namespace tare::api;

tare_status tare_builder_create(tare_builder** builder) {
  return GuardNew(builder, []() -> Result<std::unique_ptr<tare_builder>> { return std::make_unique<tare_builder>(); });
}

void tare_builder_close(tare_builder* builder) { delete builder; }

tare_value tare_builder_input(tare_builder* builder, const tare_tensor* tensor) {
  return Add(builder, AddInput, tensor);
}

tare_value tare_builder_constant(tare_builder* builder, const tare_tensor* tensor) {
  return Add(builder, AddConstant, tensor);
}

tare_value tare_builder_node(tare_builder* builder, const tare_node* node) { return Add(builder, AddNode, node); }

tare_status tare_builder_end_method(tare_builder* builder, const char* name, const tare_value* outputs,
                                    size_t output_count) {
  return Guard([&]() -> Status {
    TARE_TRY(Require(builder, "the builder"));
    GraphBuilder graph = std::exchange(builder->graph, {});
    if (Status mistake = std::exchange(builder->mistake, {}); !mistake.ok()) {
      // Nothing has reached the graph since, so a mistake that it found came earlier.
      if (mistake.code() != Code::kOutOfMemory) TARE_TRY(std::move(graph).Build().status());
      return mistake;
    }
    TARE_TRY(Require(name, "the method's name"));
    if (*name == '\0' || std::ranges::count(builder->methods, name, &NamedGraph::name) != 0) {
      return BadArgument("each method needs a name of its own, and '", name, "' is not one");
    }
    TARE_ASSIGN(const auto listed, ReadArray(outputs, output_count, "the list of outputs"));
    if (listed.empty()) return BadArgument("a method needs an output");
    for (tare_value output : listed) graph.Output(output);
    TARE_ASSIGN(Graph built, std::move(graph).Build());
    builder->methods.push_back({name, std::move(built)});
    return {};
  });
}

tare_status tare_builder_save(const tare_builder* builder, const char* path) {
  return Guard([&]() -> Status {
    TARE_TRY(Require(builder, "the builder"));
    TARE_TRY(Require(path, "the path"));
    if (builder->methods.empty()) return BadArgument("there is nothing to save until a method has been ended");
    return WriteTareFile(path, builder->methods);
  });
}
