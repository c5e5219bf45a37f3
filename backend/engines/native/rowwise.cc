#include <cmath>

#include "backend/engines/native/parallel.h"
#include "backend/engines/native/steps.h"

namespace tare::native {
namespace {

// A few microseconds of work.
constexpr size_t kRowwiseTaskValues = 8 << 10;

class RowwiseStep final : public Step {
 public:
  RowwiseStep(const kernels::KernelSet& set, const StepContext& context)
      : kernels_(set.decoder), node_(*context.nodes[0]), pool_(context.pool) {}

  Result<size_t> Reshape(std::span<const Shape> shapes) override {
    const Shape& output = shapes[node_.outputs[0]];
    width_ = output.from_end(1);
    rows_ = width_ == 0 ? 0 : output.element_count() / width_;
    part_ = shapes[node_.inputs[1]].from_end(1);
    return size_t{0};
  }

  Status Run(std::span<std::byte* const> addresses, std::byte*, bool) override {
    ParallelRanges(pool_, rows_, 1 + kRowwiseTaskValues / (width_ + 1), [&](size_t first, size_t count) {
      for (size_t row = first; row < first + count; ++row) RunRow(addresses, row);
    });
    return {};
  }

 private:
  void RunRow(std::span<std::byte* const> addresses, size_t row) const {
    const float* other = AddressOf<float>(addresses, node_.inputs[1]);
    float* y = AddressOf<float>(addresses, node_.outputs[0]) + row * width_;
    if (node_.op == Op::kRotaryTable) return WriteAngles(AddressOf<int32_t>(addresses, node_.inputs[0])[row], other, y);
    const float* x = AddressOf<float>(addresses, node_.inputs[0]) + row * width_;
    if (node_.op == Op::kSwiglu) return kernels_.swiglu(x, other + row * width_, width_, y);
    for (size_t at = 0; at < width_; at += part_) {
      if (node_.op == Op::kRotary) {
        kernels_.rotate(x + at, other + row * part_, part_, y + at);
      } else {
        kernels_.rms_norm(x + at, other, part_, node_.get<Norm>().epsilon, y + at);
      }
    }
  }

  // The angle is rounded to fp32, as it was in training.
  void WriteAngles(int32_t position, const float* frequencies, float* table) const {
    for (size_t i = 0; i < part_; ++i) {
      const float angle = static_cast<float>(position) * frequencies[i];
      table[i] = std::cos(angle);
      table[part_ + i] = std::sin(angle);
    }
  }

  const kernels::DecoderKernels& kernels_;
  const Node& node_;
  pthreadpool_t pool_;
  size_t rows_ = 0;
  size_t width_ = 0;
  size_t part_ = 0;  // the width of the second input
};

}  // namespace

std::unique_ptr<Step> BindRowwise(const kernels::KernelSet& set, const StepContext& context) {
  return std::make_unique<RowwiseStep>(set, context);
}

}  // namespace tare::native
