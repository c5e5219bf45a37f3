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
      const QuantizedLinear linear = MatricesOf(context.graph, node)[0].Linear(set);
      auto group = std::ranges::find(groups_, linear.activation_layout(), &Group::layout);
      if (group == groups_.end()) group = groups_.emplace(group);
      group->layers.push_back({linear,
                               context.packed[i][0].data(),
                               {nullptr, FloatTypeOf(context.graph.output(node)), node.limits.min, node.limits.max}});
      group->outputs.push_back(node.outputs[0]);
    }
  }

  Result<size_t> Reshape(std::span<const Shape> shapes) override {
    rows_ = shapes[input_].element_count() / shapes[input_].from_end(1);
    TARE_ASSIGN(chain_bytes_, chain_ ? chain_->Reshape(shapes) : size_t{0});
    size_t scratch = 0;
    for (const Group& group : groups_) scratch = std::max(scratch, group.quantizer().quantized_bytes(rows_));
    return chain_bytes_ + scratch;
  }

  Status Run(std::span<std::byte* const> addresses, std::byte* scratch, bool) override {
    if (rows_ == 0) return {};
    std::byte* const quantized = scratch + chain_bytes_;
    const auto make_row = [&](size_t row, size_t thread) { return chain_->RunRow(row, thread, addresses, scratch); };
    const auto call = [](const void* make, size_t row, size_t thread) {
      return (*static_cast<decltype(&make_row)>(make))(row, thread);
    };
    for (Group& group : groups_) {
      if (chain_) {
        group.quantizer().Quantize(QuantizedLinear::RowSource{call, &make_row}, input_type_, rows_, quantized, pool_);
      } else {
        group.quantizer().Quantize(addresses[input_], input_type_, rows_, quantized, pool_);
      }
      for (size_t i = 0; i < group.layers.size(); ++i) group.layers[i].output.data = addresses[group.outputs[i]];
      QuantizedLinear::RunAll(group.layers, quantized, rows_, pool_);
    }
    return {};
  }

 private:
  // Layers that want the input in the same layout, and so quantize it once.
  struct Group {
    std::vector<QuantizedLinear::Layer> layers;
    std::vector<ValueId> outputs;  // by layer

    const QuantizedLinear& quantizer() const { return layers[0].linear; }
    kernels::ActivationLayout layout() const { return quantizer().activation_layout(); }
  };

  ValueId input_;
  kernels::FloatType input_type_;
  pthreadpool_t pool_;
  std::optional<RowChain> chain_;  // that makes the input
  std::vector<Group> groups_;
  size_t chain_bytes_ = 0;  // of scratch, before the quantized rows
  size_t rows_ = 0;
};

}  // namespace

std::unique_ptr<Step> BindLinear(const kernels::KernelSet& set, const StepContext& context) {
  return std::make_unique<LinearStep>(set, context);
}

}  // namespace tare::native
