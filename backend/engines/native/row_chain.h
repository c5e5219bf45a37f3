// Operators that work row by row, run one after the other on each row while it is in the L1 cache.
//
// This is how a residual add, a norm, an activation, a gate and the quantization after them become one pass over
// memory, in any combination and with no operator for each. A value that nothing outside the chain reads is only ever
// one row of scratch.
#pragma once

#include "backend/engines/native/steps.h"

namespace tare::native {

class RowChain {
 public:
  static bool HasKernel(const Graph& graph, const Node& node);
  // Whether `next`, a row operator or a quantization, reads the rows that a chain of these nodes makes.
  static bool Continues(const Graph& graph, std::span<const Node* const> nodes, const Node& next);

  // `nodes` are the first of the context's. `handed_on` is the value that RunRow returns.
  RowChain(const kernels::DecoderKernels& kernels, const StepContext& context, std::span<const Node* const> nodes,
           ValueId handed_on);

  // Returns how much scratch RunRow needs, for all threads together.
  Result<size_t> Reshape(std::span<const Shape> shapes);
  size_t rows() const { return rows_; }
  size_t width() const { return width_; }

  // Returns the row of `handed_on`, which lasts until that thread's next call.
  const std::byte* RunRow(size_t row, size_t thread, std::span<std::byte* const> addresses, std::byte* scratch) const;

  struct Row;
  using Kernel = void(const kernels::DecoderKernels&, const Node&, const Row&);

 private:
  struct Operand {
    ValueId value = 0;
    std::optional<size_t> scratch_row;  // set if nothing outside the chain reads it
    ConcreteLayout rows;
    size_t width = 0;
  };
  struct Link {
    const Node* node;
    Kernel* kernel;
    std::vector<Operand> inputs;
    Operand output;
  };

  const kernels::DecoderKernels& kernels_;
  size_t threads_;
  std::vector<Link> links_;
  Operand handed_on_;
  size_t scratch_rows_ = 0;
  size_t rows_ = 0;
  size_t width_ = 0;
};

}  // namespace tare::native
