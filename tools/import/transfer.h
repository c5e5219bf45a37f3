#pragma once

#include <functional>

#include "backend/formats/tare_writer.h"
#include "tools/import/quantize.h"
#include "tools/import/tensor.h"

namespace tare::tools {

// The filling of one constant's places in the output, from tensors whose rows follow each other.
struct Transfer {
  std::vector<Tensor> parts;
  DataType type = DataType::kFp32;
  size_t interleaved_head = 0;  // as for TensorReader
  std::shared_ptr<Reservation> data;
  std::shared_ptr<Reservation> scales;  // null for fp32

  uint64_t source_bytes() const;
  // Streams in slices that fit a core's cache, and tells `advance` the source bytes of each.
  Result<Distortion> Run(const std::function<void(uint64_t)>& advance) const;
};

}  // namespace tare::tools
