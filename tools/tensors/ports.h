#pragma once

// Between arrays in logical order and the buffers of a method's inputs and outputs.

#include <span>

#include "tare/tare.h"
#include "tools/tensors/array.h"

namespace tare::tools {

inline Shape ShapeOf(const tare_shape& shape) { return Shape::Of(std::span(shape.dims, shape.rank)); }

// "fp32 [<=512, 2048]"
std::string DescribePort(const tare_port& port);

Status CheckInputShape(std::span<const tare_port> ports, size_t index, const Shape& logical);
// Checks arrays against the ports, and puts the elements of each in its port's memory order. Shapes stay logical.
Result<std::vector<Array>> ToBuffers(std::span<const tare_port> ports, std::vector<Array> inputs);

// Zeros at the port's present shape, in memory order.
Array MakeBuffer(const tare_port& output);
// Puts such a buffer in logical order.
Array FromBuffer(const tare_port& output, Array buffer);

}  // namespace tare::tools
