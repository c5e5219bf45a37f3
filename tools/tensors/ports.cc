#include "tools/tensors/ports.h"

namespace tare::tools {
namespace {

bool IsDynamic(const tare_port& port, size_t axis) { return (port.dynamic_axes >> axis & 1) != 0; }

}  // namespace

std::string DescribePort(const tare_port& port) {
  std::vector<std::string> extents(port.max_shape.rank);
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    extents[axis] = Concat(IsDynamic(port, axis) ? "<=" : "", port.max_shape.dims[axis]);
  }
  return Concat(tare_type_name(port.type), " [", Join(extents), "]");
}

Status CheckInputShape(std::span<const tare_port> ports, size_t index, const Shape& logical) {
  const tare_port& port = ports[index];
  bool fits = logical.CheckLimits().ok() && logical.rank() == port.max_shape.rank;
  for (size_t axis = 0; fits && axis < logical.rank(); ++axis) {
    const size_t declared = port.max_shape.dims[axis];
    fits = IsDynamic(port, axis) ? logical[axis] <= declared : logical[axis] == declared;
  }
  if (fits) return {};
  return BadArgument("input ", index, " has shape ", logical, ", but the model expects ", DescribePort(port));
}

Result<std::vector<Array>> ToBuffers(std::span<const tare_port> ports, std::vector<Array> inputs) {
  if (inputs.size() != ports.size()) {
    std::vector<std::string> expected(ports.size());
    std::ranges::transform(ports, expected.begin(), DescribePort);
    return BadArgument("got ", inputs.size(), " input(s), but the model expects ", expected.size(), ": ",
                       Join(expected));
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (const auto type = ElementType::Of(ports[i].type); inputs[i].type != type) {
      return BadArgument("input ", i, " is ", inputs[i].type, ", but the model expects ", type, " (",
                         DescribePort(ports[i]), ")");
    }
    const Shape logical = inputs[i].shape;
    TARE_TRY(CheckInputShape(ports, i, logical));
    inputs[i] = Transpose(std::move(inputs[i]), ShapeOf(ports[i].dim_order));
    inputs[i].shape = logical;
  }
  return inputs;
}

Array MakeBuffer(const tare_port& output) {
  return Array::Zeros(ElementType::Of(output.type), Permute(ShapeOf(output.shape), ShapeOf(output.dim_order)));
}

Array FromBuffer(const tare_port& output, Array buffer) {
  return Untranspose(std::move(buffer), ShapeOf(output.dim_order));
}

}  // namespace tare::tools
