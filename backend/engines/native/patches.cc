#include "backend/engines/native/patches.h"

#include <cstring>

namespace tare::native {

Patches::Patches(const Graph& graph, const Node& node, std::span<const Shape> shapes)
    : type_(FloatTypeOf(graph.input(node, 0))),
      window_(node.op == Op::kConv ? node.get<Convolution>().window : Window()),
      is_pointwise_(window_ == Window()),
      input_(shapes[node.inputs[0]]),
      output_(shapes[node.outputs[0]]),
      rows_(output_.element_count() / output_.from_end(1)) {}

void Patches::Gather(const kernels::DecoderKernels& kernels, const std::byte* input, size_t first, size_t end,
                     float* to, size_t step) const {
  const size_t channels = input_.from_end(1);
  const auto copy_pixels = [&](size_t pixel, size_t count, float* into) {
    const std::byte* from = input + pixel * channels * kernels::ElementBytes(type_);
    if (type_ == kernels::FloatType::kFp16) return kernels.widen_fp16(from, count * channels, into);
    std::memcpy(into, from, count * channels * sizeof(float));
  };
  for (size_t row = first; row < end; ++row, to += step) {
    if (is_pointwise_) {
      copy_pixels(row, 1, to);
      continue;
    }
    // A position before the image wraps around, and so is past it too.
    const uint64_t height = input_[1], width = input_[2], line = row / output_[2];
    const uint64_t top = line % output_[1] * window_.stride_y - window_.pad_top;
    const uint64_t left = uint64_t{row % output_[2]} * window_.stride_x - window_.pad_left;
    const bool is_one_run = window_.dilation_x == 1 && left < width && width - left >= window_.width;
    const size_t run = is_one_run ? window_.width : 1;
    float* into = to;
    for (uint64_t i = 0; i < window_.height; ++i) {
      for (uint64_t j = 0; j < window_.width; j += run, into += run * channels) {
        const uint64_t y = top + i * window_.dilation_y, x = left + j * window_.dilation_x;
        if (y < height && x < width) {
          copy_pixels((line / output_[1] * height + y) * width + x, run, into);
        } else {
          std::fill_n(into, run * channels, 0.0F);
        }
      }
    }
  }
}

}  // namespace tare::native
