#pragma once

#include "runtime/import/checkpoint.h"

namespace tare::importer {

// An entry of a safetensors header. Its bytes lie within its file.
struct StoredTensor {
  std::string type;  // such as "BF16"
  Shape shape;
  FilePlace place;
  uint64_t bytes = 0;
};
using StoredTensors = std::map<std::string, StoredTensor>;

Result<StoredTensors> ParseSafetensors(Bytes file, const std::string& path);

// Gives each weight its encoding, and joins 4-bit floats with their scales, which may be in another shard.
Result<TensorTable> ResolveTensors(StoredTensors stored);

}  // namespace tare::importer
