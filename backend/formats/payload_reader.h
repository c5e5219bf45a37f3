#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "backend/formats/model_bytes.h"
#include "backend/graph/graph.h"

namespace tare {

// The graph in one of ExecuTorch's XNNPACK payloads. It is not validated yet.
struct Payload {
  Graph graph;
  // For each port, its place among the arguments of the delegate call.
  std::vector<uint32_t> input_arguments;
  std::vector<uint32_t> output_arguments;
};

// Finds a buffer in the program's named data, without reading it. `size` is what the payload expects.
using FindNamedData = std::function<Result<Constant>(std::string_view name, uint64_t size)>;

// Marks a constant as named data. ExecuTorch names a buffer by its SHA-256, which then serves as its digest. Before
// it may come "scale_" or, in ExecuTorch 1.1 and 1.2, the tensor's name and "_".
Constant AsNamedData(Constant constant);

// A payload takes an argument's axes in memory order, unless its dim order moves only axes of 1, as channels last does
// with one channel or one pixel. The exporter takes such a tensor for a contiguous one. `declared` is the payload's
// shape of the argument, and `logical` the program's.
bool PayloadIgnoresDimOrder(const Shape& declared, const Shape& logical, const Shape& dim_order);

bool LooksLikePayload(Bytes bytes);

Result<Payload> ReadPayload(const ModelBytes& bytes, const FindNamedData& find_named);

}  // namespace tare
