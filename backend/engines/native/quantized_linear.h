// A linear layer with quantized weights and dynamically quantized input, spread over a thread pool.
#pragma once

#include <pthreadpool.h>

#include <cstddef>
#include <span>

#include "kernels/kernels.h"

namespace tare {

// A shape and the kernel for it, cheap to copy. The caller owns every buffer; nothing here allocates or fails, and any
// calls may overlap. A pool may be null. A row's result has the same bits whatever the pool and the other rows.
//
//   const QuantizedLinear linear(kernels::ChooseKernelSet(kernels::HostCpuFeatures()), shape);
//   linear.Pack(source, packed, pool);                                  // once
//   linear.Quantize(x, kernels::FloatType::kFp32, rows, quantized, pool);
//   linear.Run(quantized, rows, packed, {.data = y}, pool);
class QuantizedLinear {
 public:
  // What the packed and the quantized buffers must be aligned to.
  static constexpr size_t kAlignment = kernels::kLineBytes;

  static bool Supports(const kernels::WeightShape& shape);

  // Requires Supports(shape), and a set that runs on this CPU and has the kernel. Scalings share packed weights.
  QuantizedLinear(const kernels::KernelSet& set, const kernels::WeightShape& shape,
                  kernels::Scaling scaling = kernels::Scaling::kPerRow);

  const kernels::WeightShape& shape() const { return shape_; }

  // Packed weights are panels() self-contained panels in a row, with scales and bias inside.
  size_t panels() const { return shape_.panels(); }
  size_t panel_bytes() const { return shape_.panel_bytes(); }
  size_t packed_bytes() const { return panels() * panel_bytes(); }

  // Writes every one of packed_bytes().
  void Pack(const kernels::WeightSource& source, void* packed, pthreadpool_t pool) const {
    PackPanels(source, 0, panels(), packed, pool);
  }

  // Writes `count` panels to the start of `packed`. `source` still describes the whole tensor.
  void PackPanels(const kernels::WeightSource& source, size_t first, size_t count, void* packed,
                  pthreadpool_t pool) const;

  // Layers of equal depth and equal layout can share one quantized input.
  kernels::ActivationLayout activation_layout() const { return activations_; }
  size_t quantized_bytes(size_t rows) const;

  // `input` is row-major [rows, depth], at any alignment.
  void Quantize(const void* input, kernels::FloatType type, size_t rows, void* quantized, pthreadpool_t pool) const;

  // Quantizes rows that are computed on demand. `make` is given a row's index and the calling thread's number.
  struct RowSource {
    const std::byte* (*make)(const void* context, size_t row, size_t thread);
    const void* context;
  };
  void Quantize(RowSource source, kernels::FloatType type, size_t rows, void* quantized, pthreadpool_t pool) const;

  // `rows` is as it was for Quantize. Takes no scratch but some 60 KiB of each thread's stack.
  void Run(const void* quantized, size_t rows, const void* packed, const kernels::Output& output,
           pthreadpool_t pool) const;

  // Runs one or more layers that share a quantized input. For a single row they are one job of the pool, since a layer
  // as small as a key projection is not worth sharing by itself.
  struct Layer;
  static void RunAll(std::span<const Layer> layers, const void* quantized, size_t rows, pthreadpool_t pool);

 private:
  static void RunOneRow(std::span<const Layer> layers, const void* quantized, pthreadpool_t pool);
  size_t quantized_row_bytes() const { return shape_.blocks() * activation_layout().block_bytes(); }

  const kernels::Kernel* kernel_;
  const kernels::CodeOrder* order_;
  kernels::WeightShape shape_;
  kernels::ActivationLayout activations_;
};

struct QuantizedLinear::Layer {
  QuantizedLinear linear;
  const void* packed;
  kernels::Output output;
};

}  // namespace tare
