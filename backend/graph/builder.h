#pragma once

#include <span>
#include <string>
#include <vector>

#include "backend/graph/graph.h"

namespace tare {

// Assembles a graph, inferring shapes as it goes. Constants are copied.
// An error does not stop the calls that follow: Build reports the first one.
class GraphBuilder {
 public:
  // `shape` is the upper bound of each axis whose bit is set in `dynamic_axes`.
  ValueId Input(DataType type, const Shape& shape, uint32_t dynamic_axes = 0, const Quantization& quantization = {});
  void Output(ValueId value);

  ValueId Constant(const std::string& name, DataType type, const Shape& shape, Bytes data,
                   const Quantization& quantization = {});
  ValueId Constant(const std::string& name, const Shape& shape, std::span<const float> data);
  // Holds no copy: the bytes stay in their sources. `scales` is for the types that have a table of them.
  ValueId Refer(tare::Constant data, DataType type, const Shape& shape, std::optional<tare::Constant> scales = {},
                uint32_t group_size = 0);
  // qc8, qc4 or qc32. Four-bit data has zero point 8.
  ValueId PerChannelConstant(const std::string& name, DataType type, const Shape& shape, Bytes data,
                             std::span<const float> scales, uint32_t channel_axis = 0);
  // `shape` is [N, K], and `bf16_scales` is [N, K / group_size].
  ValueId Qb4Constant(const std::string& name, const Shape& shape, Bytes nibbles, std::span<const uint16_t> bf16_scales,
                      uint32_t group_size);

  // A node whose output has the type and quantization of its first input, or is fp32 if that is qd8 or
  // the operator is a decoder's.
  // Attributes left out take their defaults. An argmax pool's positions are the value after the one returned.
  ValueId Add(Op op, std::vector<ValueId> inputs, const Attributes& attributes = {}, const Limits& limits = {});
  ValueId AddAs(DataType type, const Quantization& quantization, Op op, std::vector<ValueId> inputs,
                const Attributes& attributes = {}, const Limits& limits = {});
  // Dynamic quantization: `row_rank` is 1 before a linear layer and 3 before a convolution.
  ValueId QuantizeRows(ValueId input, uint32_t row_rank = 1, uint32_t group_size = 0);

  Result<Graph> Build() &&;

 private:
  ValueId AddValue(const Value& value);
  Status InferOutputs(const Node& node);

  Graph graph_;
  std::vector<Shape> shapes_;
  Status first_error_;
};

}  // namespace tare
