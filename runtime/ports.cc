#include "runtime/ports.h"

namespace tare {
namespace {

bool IsDynamic(const Port& port, size_t memory_axis) { return (port.dynamic_axes >> memory_axis & 1) != 0; }

}  // namespace

Shape LogicalShape(const Port& port, const Shape& in_memory) {
  return port.scalar && in_memory == Shape{1} ? Shape() : Unpermute(in_memory, port.dim_order);
}

std::string DescribePort(const Graph& graph, const Port& port) {
  const Value& value = graph.values[port.value];
  std::vector<std::string> extents(LogicalShape(port, value.shape).rank());
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    const size_t logical_axis = port.dim_order.rank() == 0 ? axis : port.dim_order[axis];
    extents[logical_axis] = Concat(IsDynamic(port, axis) ? "<=" : "", value.shape[axis]);
  }
  return Concat(value.type, " [", Join(extents), "]");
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

}  // namespace tare
