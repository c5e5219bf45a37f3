#include "backend/engines/native/parallel.h"
#include "backend/engines/native/steps.h"

namespace tare::native {
namespace {

using kernels::kProductRows;

// A few microseconds of work.
constexpr size_t kProductTaskProducts = 64 << 10;

class BatchMatmulStep final : public Step {
 public:
  BatchMatmulStep(const kernels::KernelSet& set, const StepContext& context)
      : kernels_(set.decoder), node_(*context.nodes[0]), pool_(context.pool) {}

  Result<size_t> Reshape(std::span<const Shape> shapes) override {
    left_ = shapes[node_.inputs[0]];
    right_ = shapes[node_.inputs[1]];
    output_ = shapes[node_.outputs[0]];
    return size_t{0};
  }

  // The unit of work is one tile's rows of one matrix.
  Status Run(std::span<std::byte* const> addresses, std::byte*, bool) override {
    if (output_.element_count() == 0) return {};
    const size_t rows = left_.from_end(2), depth = left_.from_end(1), columns = right_.from_end(1);
    const size_t bands = kernels::DivideRoundingUp(rows, kProductRows);
    const size_t units = output_.element_count() / (rows * columns) * bands;
    ParallelRanges(
        pool_, units, 1 + kProductTaskProducts / (kProductRows * depth * columns), [&](size_t first, size_t count) {
          for (size_t unit = first; unit < first + count; ++unit) {
            const size_t matrix = unit / bands, top = unit % bands * kProductRows;
            kernels_.multiply(
                {.left = AddressOf<float>(addresses, node_.inputs[0]) + (MatrixOf(left_, matrix) * rows + top) * depth,
                 .right = AddressOf<float>(addresses, node_.inputs[1]) + MatrixOf(right_, matrix) * depth * columns,
                 .rows = std::min(kProductRows, rows - top),
                 .depth = depth,
                 .columns = columns,
                 .output = AddressOf<float>(addresses, node_.outputs[0]) + (matrix * rows + top) * columns});
          }
        });
    return {};
  }

 private:
  // Which of an operand's matrices is broadcast to one of the output's.
  size_t MatrixOf(const Shape& operand, size_t of_output) const {
    size_t index = 0, stride = 1;
    for (size_t axis = 3; axis <= output_.rank(); ++axis) {
      index += of_output % output_.from_end(axis) % operand.from_end(axis) * stride;
      of_output /= output_.from_end(axis);
      stride *= operand.from_end(axis);
    }
    return index;
  }

  const kernels::DecoderKernels& kernels_;
  const Node& node_;
  pthreadpool_t pool_;
  Shape left_, right_, output_;
};

}  // namespace

std::unique_ptr<Step> BindBatchMatmul(const kernels::KernelSet& set, const StepContext& context) {
  return std::make_unique<BatchMatmulStep>(set, context);
}

}  // namespace tare::native
