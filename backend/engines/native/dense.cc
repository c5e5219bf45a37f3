// Linear layers in fp32. An entry is a run of panels, each a row of biases and then [depth, band_lanes] weights.

#include "backend/engines/native/parallel.h"
#include "backend/engines/native/steps.h"
#include "backend/engines/weight_sources.h"

namespace tare::native {
namespace {

// A few microseconds of work.
constexpr size_t kDenseTaskProducts = 128 << 10;

struct Panels {
  Panels(const kernels::KernelSet& set, const Graph& graph, const Node& node)
      : transposed(node.get<Product>().transposed),
        channels(graph.input(node, 1).shape[transposed ? 1 : 0]),
        depth(graph.input(node, 1).shape[transposed ? 0 : 1]),
        lanes(set.decoder.band_lanes) {}

  size_t count() const { return kernels::DivideRoundingUp(channels, lanes); }
  size_t floats_each() const { return (1 + depth) * lanes; }
  uint64_t bytes() const { return uint64_t{count()} * floats_each() * sizeof(float); }

  Result<Block> Pack(const WeightBytes& source) const {
    TARE_ASSIGN(Block packed, Block::Allocate(bytes()));
    for (size_t channel = 0; channel < channels; ++channel) {
      float* column = reinterpret_cast<float*>(packed.data()) + channel / lanes * floats_each() + channel % lanes;
      if (!source.bias.empty()) *column = LoadUnaligned<float>(source.bias, channel * sizeof(float));
      for (size_t i = 0; i < depth; ++i) {
        const size_t at = transposed ? i * channels + channel : channel * depth + i;
        column[(1 + i) * lanes] = LoadUnaligned<float>(source.weights, at * sizeof(float));
      }
    }
    return packed;
  }

  bool transposed;
  size_t channels, depth, lanes;
};

class DenseStep final : public Step {
 public:
  DenseStep(const kernels::KernelSet& set, const StepContext& context)
      : kernels_(set.decoder),
        node_(*context.nodes[0]),
        panels_(set, context.graph, node_),
        packed_(reinterpret_cast<const float*>(context.packed[0][0].data())),
        pool_(context.pool) {}

  Result<size_t> Reshape(std::span<const Shape> shapes) override {
    rows_ = shapes[node_.inputs[0]].element_count() / panels_.depth;
    return size_t{0};
  }

  // The unit of work is one band of rows by one panel, in order of band.
  Status Run(std::span<std::byte* const> addresses, std::byte*, bool) override {
    constexpr size_t kBand = kernels::kMaxDenseRows;
    const size_t grain = 1 + kDenseTaskProducts / ((std::min(rows_, kBand) + 4) * panels_.floats_each());
    ParallelRanges(
        pool_, kernels::DivideRoundingUp(rows_, kBand) * panels_.count(), grain, [&](size_t first, size_t count) {
          for (size_t unit = first; unit < first + count; ++unit) {
            const size_t top = unit / panels_.count() * kBand, panel = unit % panels_.count(),
                         left = panel * panels_.lanes;
            kernels_.dense({.input = AddressOf<float>(addresses, node_.inputs[0]) + top * panels_.depth,
                            .panel = packed_ + panel * panels_.floats_each(),
                            .rows = std::min(kBand, rows_ - top),
                            .depth = panels_.depth,
                            .columns = std::min(panels_.lanes, panels_.channels - left),
                            .output = AddressOf<float>(addresses, node_.outputs[0]) + top * panels_.channels + left,
                            .output_step = panels_.channels,
                            .min = node_.limits.min,
                            .max = node_.limits.max});
          }
        });
    return {};
  }

 private:
  const kernels::DecoderKernels& kernels_;
  const Node& node_;
  const Panels panels_;
  const float* packed_;
  pthreadpool_t pool_;
  size_t rows_ = 0;
};

}  // namespace

bool IsDense(const Graph& graph, const Node& node) {
  const auto is_packable = [&](ValueId id) {
    return graph.values[id].is_constant() && graph.values[id].type == DataType::kFp32;
  };
  return node.op == Op::kLinear && graph.input(node, 0).type == DataType::kFp32 &&
         std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_packable);
}

uint64_t DenseEntryBytes(const kernels::KernelSet& set, const Graph& graph, const Node& node) {
  return Panels(set, graph, node).bytes();
}

Job DensePackingJob(const kernels::KernelSet& set, const Graph& graph, const Node& node) {
  const Panels panels(set, graph, node);
  return {.kind = "native dense",
          .layout = FingerprintOperands(graph, node).Finish(),
          .packer = Fingerprint().Add("lanes.1", uint64_t{panels.lanes}).Finish(),
          .sources = WeightSlices(graph, node),
          .pack = [panels, &graph, &node](std::span<const SharedBytes> sources, pthreadpool_t) {
            return panels.Pack(WeightBytes::Of(graph, node, sources));
          }};
}

std::unique_ptr<Step> BindDense(const kernels::KernelSet& set, const StepContext& context) {
  return std::make_unique<DenseStep>(set, context);
}

}  // namespace tare::native
