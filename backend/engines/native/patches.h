#pragma once

#include "backend/engines/native/steps.h"

namespace tare::native {

// A dense layer's input as a matrix of fp32 rows. A convolution has a row for each output pixel, which holds the patch
// under its window (im2col). Rows are made a few at a time, so that the matrix is never whole in memory.
class Patches {
 public:
  Patches() = default;
  Patches(const Graph& graph, const Node& node, std::span<const Shape> shapes);

  size_t rows() const { return rows_; }
  // Whether the input is that matrix as it is.
  bool are_in_place() const { return type_ == kernels::FloatType::kFp32 && is_pointwise_; }

  // Writes rows [first, end), `step` floats apart.
  void Gather(const kernels::DecoderKernels& kernels, const std::byte* input, size_t first, size_t end, float* to,
              size_t step) const;

 private:
  kernels::FloatType type_ = kernels::FloatType::kFp32;
  Window window_;
  bool is_pointwise_ = true;  // row i is pixel i
  Shape input_, output_;
  size_t rows_ = 0;
};

}  // namespace tare::native
