#pragma once

#include <vector>

#include "backend/engines/engine.h"
#include "backend/engines/native/quantized_linear.h"

namespace tare::native {

// Quantized weights that are packed into one cache entry: a whole value, or one expert's rows of a stacked one.
struct Matrix {
  Value weights;
  std::optional<ConstantSlice> bias;
  kernels::Scaling scaling = kernels::Scaling::kPerRow;

  // The other functions require this to be true.
  bool HasKernel(const kernels::KernelSet& set) const;
  kernels::WeightShape shape() const;
  QuantizedLinear Linear(const kernels::KernelSet& set) const { return {set, shape(), scaling}; }
  // The same whatever uses the matrix, so an embedding and the linear layer tied to it share an entry.
  Job PackingJob(const kernels::KernelSet& set, const Graph& graph) const;
};

// What a node has packed. For routed experts, that is the gate, up and down matrices of each in turn.
std::vector<Matrix> MatricesOf(const Graph& graph, const Node& node);

}  // namespace tare::native
