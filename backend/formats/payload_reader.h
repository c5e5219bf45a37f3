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

// Marks a constant as named data. ExecuTorch names a buffer by its SHA-256, which then serves as its digest.
Constant AsNamedData(Constant constant);

bool LooksLikePayload(Bytes bytes);

Result<Payload> ReadPayload(const ModelBytes& bytes, const FindNamedData& find_named);

}  // namespace tare
