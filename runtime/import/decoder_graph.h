#pragma once

#include "backend/graph/graph.h"
#include "runtime/import/checkpoint.h"
#include "runtime/import/tensor_converter.h"

namespace tare::importer {

// The most tokens that one run takes.
inline constexpr size_t kMaxBatchTokens = 256;

// A method as runtime/text/decoder.h expects it, and what must be done to fill its constants.
struct DecoderPlan {
  Graph graph;
  std::vector<std::shared_ptr<TensorConverter>> converters;
};

// Reads no matrix, unless to compare two that are said to be tied. `wanted` is the type for all matrices; by default
// quantized ones keep their numbers, and floats get what AllocateBits gives them.
Result<DecoderPlan> PlanDecoder(const Architecture& architecture, TensorTable tensors, std::optional<DataType> wanted);

}  // namespace tare::importer
