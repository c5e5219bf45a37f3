#include "backend/engines/native/matrix.h"
#include "backend/engines/native/steps.h"

namespace tare::native {
namespace {

class GatherStep final : public Step {
 public:
  GatherStep(const kernels::KernelSet& set, const StepContext& context) : order_(set.order), node_(*context.nodes[0]) {
    if (context.packed[0].empty()) return;
    packed_ = context.packed[0][0].data();
    packed_shape_ = MatricesOf(context.graph, node_)[0].shape();
  }

  Result<size_t> Reshape(std::span<const Shape> shapes) override {
    count_ = shapes[node_.inputs[0]][0];
    table_ = shapes[node_.inputs[1]];
    return size_t{0};
  }

  Status Run(std::span<std::byte* const> addresses, std::byte*, bool) override {
    const size_t rows = table_[0], width = table_[1];
    float* out = AddressOf<float>(addresses, node_.outputs[0]);
    for (const int32_t index : std::span(AddressOf<int32_t>(addresses, node_.inputs[0]), count_)) {
      const auto row = static_cast<size_t>(index);
      if (row >= rows) return BadArgument("index ", index, " is outside a table of ", rows, " rows");
      if (packed_ != nullptr) {
        kernels::DequantizeChannel(order_, packed_shape_, packed_, row, out);
      } else {
        std::copy_n(AddressOf<float>(addresses, node_.inputs[1]) + row * width, width, out);
      }
      out += width;
    }
    return {};
  }

 private:
  const kernels::CodeOrder order_;
  const Node& node_;
  const std::byte* packed_ = nullptr;  // null for an fp32 table
  kernels::WeightShape packed_shape_;
  size_t count_ = 0;
  Shape table_;
};

}  // namespace

std::unique_ptr<Step> BindGather(const kernels::KernelSet& set, const StepContext& context) {
  return std::make_unique<GatherStep>(set, context);
}

}  // namespace tare::native
