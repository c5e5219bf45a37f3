#include "backend/engines/native/engine.h"

#include "backend/engines/native/quantized_linear.h"
#include "backend/engines/weight_sources.h"

namespace tare {
namespace {

kernels::WeightShape ShapeOf(const Value& weights) {
  using enum kernels::WeightFormat;
  const auto format = weights.type == DataType::kQbint4 ? kQb4 : weights.type == DataType::kQcint4 ? kQc4 : kQc8;
  return {format, weights.shape[0], weights.shape[1], weights.quantization.group_size};
}

kernels::FloatType FloatTypeOf(const Value& value) {
  return value.type == DataType::kFp16 ? kernels::FloatType::kFp16 : kernels::FloatType::kFp32;
}

// A convert to qd8, and the linear layers that consume it.
class LinearStep final : public Step {
 public:
  LinearStep(const kernels::KernelSet& kernels, const StepContext& context)
      : input_(context.nodes[0]->inputs[0]),
        input_type_(FloatTypeOf(context.graph.values[input_])),
        pool_(context.pool) {
    for (size_t i = 1; i < context.nodes.size(); ++i) {
      const Node& node = *context.nodes[i];
      layers_.push_back({QuantizedLinear(kernels, ShapeOf(context.graph.input(node, 1))),
                         context.packed[i].data(),
                         node.outputs[0],
                         {nullptr, FloatTypeOf(context.graph.output(node)), node.limits.min, node.limits.max}});
    }
    // Layers that want the input in the same layout run next to each other, and quantize it once.
    std::ranges::stable_sort(layers_, {}, [](const Layer& layer) {
      const kernels::ActivationLayout layout = layer.linear.activation_layout();
      return std::pair(layout.code, layout.tile_rows);
    });
  }

  Result<size_t> Reshape(std::span<const Shape> shapes) override {
    rows_ = shapes[input_].element_count() / shapes[input_].from_end(1);
    size_t scratch = 0;
    for (const Layer& layer : layers_) scratch = std::max(scratch, layer.linear.quantized_bytes(rows_));
    return scratch;
  }

  Status Run(std::span<std::byte* const> addresses, std::byte* scratch, bool) override {
    if (rows_ == 0) return {};
    std::optional<kernels::ActivationLayout> in_scratch;
    for (Layer& layer : layers_) {
      if (in_scratch != layer.linear.activation_layout()) {
        layer.linear.Quantize(addresses[input_], input_type_, rows_, scratch, pool_);
        in_scratch = layer.linear.activation_layout();
      }
      layer.output.data = addresses[layer.output_value];
      layer.linear.Run(scratch, rows_, layer.packed, layer.output, pool_);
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
  std::vector<Layer> layers_;
  size_t rows_ = 0;
};

}  // namespace

const NativeEngine& NativeEngine::ForHost() {
  static const NativeEngine kEngine(kernels::ChooseKernelSet(kernels::HostCpuFeatures()));
  return kEngine;
}

Status NativeEngine::CanRun(const Graph& graph, const Node& node) const {
  const bool has_kernel = node.op == Op::kLinear && graph.input(node, 0).type == DataType::kQdint8 &&
                          !node.get<Product>().transposed && QuantizedLinear::Supports(ShapeOf(graph.input(node, 1)));
  return has_kernel ? Status() : Status(Code::kUnsupported, "no kernel");
}

std::optional<Job> NativeEngine::PackingJob(const Graph& graph, const Node& node) const {
  const auto pack = [this, &graph, &node](std::span<const SharedBytes> sources, pthreadpool_t pool) -> Result<Block> {
    const Value& weights = graph.input(node, 1);
    const WeightBytes bytes = WeightBytes::Of(graph, node, sources);
    TARE_TRY(CheckScales(graph, weights, bytes.scales, ScaleRule::kFinite));
    const QuantizedLinear linear(kernels_, ShapeOf(weights));
    TARE_ASSIGN(Block packed, Block::Allocate(linear.packed_bytes()));
    linear.Pack({bytes.weights.data(), bytes.scales.data(), bytes.bias.data(), weights.quantization.zero_point},
                packed.data(), pool);
    return packed;
  };
  return Job{.kind = "native linear",
             .layout = FingerprintOperands(graph, node).Finish(),
             .packer = Fingerprint().Add(kernels_.layout_id).Finish(),
             .sources = WeightSlices(graph, node),
             .pack = pack};
}

Result<std::unique_ptr<Step>> NativeEngine::Bind(const StepContext& context) const {
  for (size_t i = 1; i < context.nodes.size(); ++i) {
    const Value& weights = context.graph.input(*context.nodes[i], 1);
    if (context.packed[i].size() == QuantizedLinear(kernels_, ShapeOf(weights)).packed_bytes()) continue;
    return CacheBypassed(*context.nodes[i], ": the cache has no entry for '", context.graph.name(*weights.data), "'");
  }
  return std::make_unique<LinearStep>(kernels_, context);
}

}  // namespace tare
