#pragma once

#include <span>

#include "backend/graph/graph.h"

namespace tare::native {

// The input of a linear layer or a convolution, as a matrix. A convolution has a row for each output pixel, which holds
// the patch under its window (im2col). Rows are made a few at a time, so the matrix is never whole in memory.
class Im2col {
 public:
  Im2col() = default;
  Im2col(const Node& node, std::span<const Shape> shapes)
      : window_(node.op == Op::kConv ? node.get<Convolution>().window : Window()),
        is_identity_(window_ == Window()),
        input_(shapes[node.inputs[0]]),
        output_(shapes[node.outputs[0]]) {}

  size_t rows() const { return output_.element_count() / output_.from_end(1); }
  // Whether the input is that matrix as it is.
  bool is_identity() const { return is_identity_; }

  // Makes a row by calls of `copy(to, from, count)` and `pad(to, count)`, with places in the row and in the input.
  void Gather(size_t row, const auto& copy, const auto& pad) const {
    const size_t channels = input_.from_end(1);
    if (is_identity_) return copy(0, row * channels, channels);
    // A position before the image wraps around, and so is past it too.
    const uint64_t height = input_[1], width = input_[2], line = row / output_[2], image = line / output_[1];
    const uint64_t top = line % output_[1] * window_.stride_y - window_.pad_top;
    const uint64_t left = uint64_t{row % output_[2]} * window_.stride_x - window_.pad_left;
    const bool is_one_run = window_.dilation_x == 1 && left < width && width - left >= window_.width;
    const size_t run = is_one_run ? window_.width : 1;
    for (uint64_t i = 0, to = 0; i < window_.height; ++i) {
      for (uint64_t j = 0; j < window_.width; j += run, to += run * channels) {
        const uint64_t y = top + i * window_.dilation_y, x = left + j * window_.dilation_x;
        if (y < height && x < width) {
          copy(to, ((image * height + y) * width + x) * channels, run * channels);
        } else {
          pad(to, run * channels);
        }
      }
    }
  }

 private:
  Window window_;
  bool is_identity_ = true;
  Shape input_, output_;
};

// A linear layer, or a convolution of one group, whose weights and bias are constant.
inline bool IsIm2colGemm(const Graph& graph, const Node& node) {
  const auto is_constant = [&](ValueId id) { return graph.values[id].is_constant(); };
  return (node.op == Op::kLinear || (node.op == Op::kConv && node.get<Convolution>().groups == 1)) &&
         std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_constant);
}

}  // namespace tare::native
