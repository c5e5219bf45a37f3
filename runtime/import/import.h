#pragma once

// The importer: a GGUF file or a Hugging Face folder becomes a .tare model.
//
// The readers parse only headers, into a Checkpoint that is the same for both sources. The model's Family builds the
// graph from that, and each weight is converted a slice at a time as the output is written, so memory does not grow
// with the model. A quantized weight keeps its exact values wherever Tare has a format that holds them.

#include <map>
#include <optional>
#include <string>

#include "backend/compiler/progress.h"
#include "kernels/targets.h"
#include "runtime/import/quantize.h"

namespace tare::importer {

struct ImportOptions {
  std::optional<DataType> weights;  // qb4, qb8 or qc8. By default, what suits each tensor
  size_t threads = 1;
  Progress progress;  // in bytes of the source's weights
  bool packed = true;
  const kernels::Target* target = nullptr;  // null: this CPU
};

struct Summary {
  // Tensors that went from one encoding to one type.
  struct Conversion {
    size_t tensors = 0;
    uint64_t values = 0;
    Distortion distortion;
    double worst_error = 0;
    std::string worst_tensor;
  };

  std::map<std::pair<std::string, DataType>, Conversion> conversions;
  bool has_tokenizer = false;
};

// From a GGUF file or a Hugging Face folder to a .tare file, which appears whole or not at all.
Result<Summary> Import(const std::string& source, const std::string& output, const ImportOptions& options = {});

}  // namespace tare::importer
