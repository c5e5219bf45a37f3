#include "runtime/ports.h"

namespace tare {
namespace {

bool IsDynamic(const Port& port, size_t memory_axis) { return (port.dynamic_axes >> memory_axis & 1) != 0; }

size_t LogicalAxis(const Port& port, size_t memory_axis) {
  return port.dim_order.rank() == 0 ? memory_axis : port.dim_order[memory_axis];
}

// "fp32 [<=512, 2048]"
std::string DescribePort(const Graph& graph, const Port& port) {
  const Value& value = graph.values[port.value];
  std::vector<std::string> extents(LogicalShape(port, value.shape).rank());
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    extents[LogicalAxis(port, axis)] = Concat(IsDynamic(port, axis) ? "<=" : "", value.shape[axis]);
  }
  return Concat(value.type, " [", Join(extents), "]");
}

}  // namespace

Shape LogicalShape(const Port& port, const Shape& in_memory) {
  return port.scalar && in_memory == Shape{1} ? Shape() : Unpermute(in_memory, port.dim_order);
}

tare_stats ToPublic(const CacheStats& stats) {
  return {.hits = stats.hits,
          .misses = stats.misses,
          .mapped_bytes = stats.mapped_bytes,
          .heap_bytes = stats.heap_bytes,
          .source_bytes_read = stats.source_bytes_read,
          .source_bytes_held = stats.source_bytes_held,
          .peak_source_bytes = stats.peak_source_bytes,
          .fallback_reason = stats.fallback_reason.empty() ? nullptr : stats.fallback_reason.c_str(),
          .hashed_bytes = stats.hashed_bytes,
          .named_bytes_read = stats.named_bytes_read};
}

tare_shape ToPublic(const Shape& shape) {
  tare_shape result{.rank = shape.rank()};
  std::ranges::copy(shape, result.dims);
  return result;
}

std::vector<tare_port> ToPublic(const Graph& graph, std::span<const Port> ports) {
  std::vector<tare_port> list;
  for (const Port& port : ports) {
    const Value& value = graph.values[port.value];
    tare_port& described = list.emplace_back(tare_port{.type = static_cast<tare_type>(value.type),
                                                       .scale = value.quantization.scale,
                                                       .zero_point = value.quantization.zero_point});
    SetShape(described, port, value.shape);
    described.max_shape = described.shape;
    described.dim_order.rank = described.shape.rank;
    for (size_t axis = 0; axis < described.shape.rank; ++axis) {
      described.dim_order.dims[axis] = LogicalAxis(port, axis);
      described.dynamic_axes |= uint32_t{IsDynamic(port, axis)} << LogicalAxis(port, axis);
    }
  }
  return list;
}

void SetShape(tare_port& described, const Port& port, const Shape& in_memory) {
  described.shape = ToPublic(LogicalShape(port, in_memory));
  described.bytes = ByteSize(static_cast<DataType>(described.type), in_memory);
}

Result<Shape> AcceptInputShape(const Graph& graph, size_t input, const Shape& logical) {
  const Port& port = graph.inputs[input];
  const Shape& declared = graph.values[port.value].shape;
  bool fits = logical.CheckLimits().ok() && logical.rank() == LogicalShape(port, declared).rank();
  const Shape in_memory = logical.rank() == 0 || !fits ? Shape{1} : Permute(logical, port.dim_order);
  for (size_t axis = 0; fits && axis < declared.rank(); ++axis) {
    fits = IsDynamic(port, axis) ? in_memory[axis] <= declared[axis] : in_memory[axis] == declared[axis];
  }
  if (fits) return in_memory;
  return BadArgument("input ", input, " has shape ", logical, ", but the model expects ", DescribePort(graph, port));
}

std::optional<size_t> AttentionCapacity(const Graph& graph) {
  std::optional<size_t> capacity;
  for (const Node& node : graph.nodes) {
    const auto* heads = std::get_if<Heads>(&node.attributes);
    if (heads != nullptr) capacity = std::min<size_t>(capacity.value_or(SIZE_MAX), heads->capacity);
  }
  return capacity;
}

}  // namespace tare

const char* tare_type_name(tare_type type) {
  const bool is_known = static_cast<size_t>(type) < tare::kDataTypeCount;
  return is_known ? ToString(static_cast<tare::DataType>(type)).data() : nullptr;
}
