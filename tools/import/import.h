#pragma once

#include <pthreadpool.h>

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "kernels/targets.h"
#include "tools/import/quantize.h"

namespace tare::tools {

struct ImportOptions {
  std::optional<DataType> weights;  // qb4, qb8 or qc8. By default, what suits each tensor
  pthreadpool_t pool = nullptr;
  std::function<void(uint64_t done_bytes, uint64_t total_bytes)> progress;  // from any thread, one call at a time
  bool packed = true;
  const kernels::Target* target = nullptr;  // null: this CPU
};

struct ImportReport {
  // Tensors that went from one encoding to one type.
  struct Conversion {
    size_t tensors = 0;
    uint64_t values = 0;
    Distortion distortion;
    double worst_error = 0;
    std::string worst_tensor;
  };

  std::map<std::pair<std::string_view, DataType>, Conversion> conversions;
  bool has_tokenizer = false;
};

// From a GGUF file or a Hugging Face folder to a .tare file, which appears whole or not at all.
Result<ImportReport> ImportModel(const std::string& source, const std::string& output,
                                 const ImportOptions& options = {});

}  // namespace tare::tools
