#include "backend/engines/native/matrix.h"
#include "backend/engines/native/row_chain.h"

namespace tare::native {
namespace {

// How many of a step's nodes come before its quantization.
size_t ChainLength(const StepContext& context) {
  return std::ranges::find(context.nodes, Op::kConvert, &Node::op) - context.nodes.begin();
}

class LinearStep final : public Step {
 public:
  LinearStep(const kernels::KernelSet& set, const StepContext& context)
      : input_(context.nodes[ChainLength(context)]->inputs[0]),
        input_type_(FloatTypeOf(context.graph.values[input_])),
        pool_(context.pool) {
    if (ChainLength(context) != 0)
      chain_.emplace(set.decoder, context, context.nodes.first(ChainLength(context)), input_);
    for (size_t i = ChainLength(context) + 1; i < context.nodes.size(); ++i) {
      const Node& node = *context.nodes[i];
      layers_.push_back({MatricesOf(context.graph, node)[0].Linear(set),
                         context.packed[i][0].data(),
                         node.outputs[0],
                         {nullptr, FloatTypeOf(context.graph.output(node)), node.limits.min, node.limits.max}});
    }
    // Layers that want the input in the same layout run next to each other, and quantize it once.
    std::ranges::stable_sort(layers_, {}, [](const Layer& layer) { return layer.linear.activation_layout(); });
  }

  Result<size_t> Reshape(std::span<const Shape> shapes) override {
    rows_ = shapes[input_].element_count() / shapes[input_].from_end(1);
    TARE_ASSIGN(chain_bytes_, chain_ ? chain_->Reshape(shapes) : size_t{0});
    size_t scratch = 0;
    for (const Layer& layer : layers_) scratch = std::max(scratch, layer.linear.quantized_bytes(rows_));
    return chain_bytes_ + scratch;
  }

  Status Run(std::span<std::byte* const> addresses, std::byte* scratch, bool) override {
    if (rows_ == 0) return {};
    std::byte* const quantized = scratch + chain_bytes_;
    const auto make_row = [&](size_t row, size_t thread) { return chain_->RunRow(row, thread, addresses, scratch); };
    const auto call = [](const void* make, size_t row, size_t thread) {
      return (*static_cast<decltype(&make_row)>(make))(row, thread);
    };
    std::optional<kernels::ActivationLayout> in_scratch;
    for (Layer& layer : layers_) {
      if (in_scratch != layer.linear.activation_layout()) {
        if (chain_) {
          layer.linear.Quantize(QuantizedLinear::RowSource{call, &make_row}, input_type_, rows_, quantized, pool_);
        } else {
          layer.linear.Quantize(addresses[input_], input_type_, rows_, quantized, pool_);
        }
        in_scratch = layer.linear.activation_layout();
      }
      layer.output.data = addresses[layer.output_value];
      layer.linear.Run(quantized, rows_, layer.packed, layer.output, pool_);
    }
    return {};
  }

 private:
  struct Layer {
    QuantizedLinear linear;
    const std::byte* packed;
    ValueId output_value;
    kernels::Output output;
  };

  ValueId input_;
  kernels::FloatType input_type_;
  pthreadpool_t pool_;
  std::optional<RowChain> chain_;  // that makes the input
  std::vector<Layer> layers_;
  size_t chain_bytes_ = 0;  // of scratch, before the quantized rows
  size_t rows_ = 0;
};

}  // namespace

std::unique_ptr<Step> BindLinear(const kernels::KernelSet& set, const StepContext& context) {
  return std::make_unique<LinearStep>(set, context);
}

}  // namespace tare::native
