// Linear layers and convolutions in fp32 or fp16. An entry is a run of panels, each a row of fp32 biases and then
// [depth, band_lanes] weights of the input's type.

#include "backend/base/float16.h"
#include "backend/engines/native/parallel.h"
#include "backend/engines/native/patches.h"
#include "backend/engines/native/steps.h"
#include "backend/engines/weight_sources.h"

namespace tare::native {
namespace {

using kernels::DivideRoundingUp;
using kernels::FloatType;

// A few microseconds of work.
constexpr size_t kDenseTaskProducts = 128 << 10;

float FloatAt(Bytes numbers, FloatType type, size_t index) {
  return type == FloatType::kFp16 ? Fp16ToFloat(LoadUnaligned<uint16_t>(numbers, index * sizeof(uint16_t)))
                                  : LoadUnaligned<float>(numbers, index * sizeof(float));
}

struct Panels {
  Panels(const kernels::KernelSet& set, const Graph& graph, const Node& node)
      : type(FloatTypeOf(graph.input(node, 0))),
        transposed(node.op == Op::kLinear && node.get<Product>().transposed),
        channels(graph.input(node, 1).shape[transposed ? 1 : 0]),
        depth(graph.input(node, 1).shape.element_count() / channels),
        lanes(set.decoder.band_lanes) {}

  size_t count() const { return DivideRoundingUp(channels, lanes); }
  size_t bytes_each() const { return (sizeof(float) + depth * ElementBytes(type)) * lanes; }
  uint64_t bytes() const { return uint64_t{count()} * bytes_each(); }

  // The source's weights and bias are both of `source_type`.
  Result<Block> Pack(const WeightBytes& source, FloatType source_type) const {
    TARE_ASSIGN(Block packed, Block::Allocate(bytes()));
    for (size_t channel = 0; channel < channels && !source.bias.empty(); ++channel) {
      auto* biases = reinterpret_cast<float*>(packed.data() + channel / lanes * bytes_each());
      biases[channel % lanes] = FloatAt(source.bias, source_type, channel);
    }
    const auto fp32 = [&](size_t i) { return LoadUnaligned<float>(source.weights, i * sizeof(float)); };
    if (type == FloatType::kFp32) {
      PackWeights(packed, fp32);
    } else if (source_type == FloatType::kFp32) {
      PackWeights(packed, [&](size_t i) { return RoundToFp16(fp32(i)); });
    } else {
      PackWeights(packed, [&](size_t i) { return LoadUnaligned<uint16_t>(source.weights, i * sizeof(uint16_t)); });
    }
    return packed;
  }

  // A few rows of a panel at a time, so that what it writes stays in the L1 cache.
  void PackWeights(Block& packed, const auto& weight_at) const {
    constexpr size_t kRowsTogether = 64;
    for (size_t left = 0; left < channels; left += lanes) {
      std::byte* after_biases = packed.data() + left / lanes * bytes_each() + lanes * sizeof(float);
      auto* weights = reinterpret_cast<decltype(weight_at(0))*>(after_biases);
      for (size_t top = 0; top < depth; top += kRowsTogether) {
        for (size_t channel = left; channel < std::min(left + lanes, channels); ++channel) {
          for (size_t i = top; i < std::min(top + kRowsTogether, depth); ++i) {
            weights[i * lanes + channel - left] = weight_at(transposed ? i * channels + channel : channel * depth + i);
          }
        }
      }
    }
  }

  FloatType type;
  bool transposed;
  size_t channels, depth, lanes;
};

class DenseStep final : public Step {
 public:
  DenseStep(const kernels::KernelSet& set, const StepContext& context)
      : kernels_(set.decoder),
        graph_(context.graph),
        node_(*context.nodes[0]),
        panels_(set, context.graph, node_),
        packed_(context.packed[0][0].data()),
        pool_(context.pool),
        gathered_(Threads(pool_)) {}

  Result<size_t> Reshape(std::span<const Shape> shapes) override {
    patches_ = Patches(graph_, node_, shapes);
    const size_t rows = std::max<size_t>(patches_.rows(), 1);
    band_rows_ =
        RoundUp(DivideRoundingUp(rows, DivideRoundingUp(rows, kernels::kMaxDenseRows)), kernels::kDenseTileRows);
    return patches_.are_in_place() ? 0 : Threads(pool_) * band_rows_ * gathered_step() * sizeof(float);
  }

  // The unit of work is one band of rows by one panel, in order of band.
  Status Run(std::span<std::byte* const> addresses, std::byte* scratch, bool) override {
    std::ranges::fill(gathered_, kNoBand);
    const size_t units = DivideRoundingUp(patches_.rows(), band_rows_) * panels_.count();
    const size_t grain = 1 + kDenseTaskProducts / ((band_rows_ + 4) * panels_.depth * panels_.lanes);
    ParallelRanges(pool_, units, grain, [&](size_t first, size_t count, size_t thread) {
      for (size_t unit = first; unit < first + count; ++unit) {
        Multiply(addresses, unit / panels_.count(), unit % panels_.count(), thread, reinterpret_cast<float*>(scratch));
      }
    });
    return {};
  }

 private:
  static constexpr size_t kNoBand = SIZE_MAX;

  // An odd number of cache lines, so that rows fall in different sets.
  size_t gathered_step() const { return RoundUp(panels_.depth, 32) + 16; }

  void Multiply(std::span<std::byte* const> addresses, size_t band, size_t panel, size_t thread, float* scratch) {
    const size_t top = band * band_rows_, left = panel * panels_.lanes;
    kernels::DenseArgs args{
        .panel = packed_ + panel * panels_.bytes_each(),
        .type = panels_.type,
        .rows = std::min(band_rows_, patches_.rows() - top),
        .depth = panels_.depth,
        .columns = std::min(panels_.lanes, panels_.channels - left),
        .output = addresses[node_.outputs[0]] + (top * panels_.channels + left) * ElementBytes(panels_.type),
        .output_step = panels_.channels,
        .min = node_.limits.min,
        .max = node_.limits.max};
    if (patches_.are_in_place()) {
      args.input = AddressOf<float>(addresses, node_.inputs[0]) + top * panels_.depth;
      args.input_step = panels_.depth;
    } else {
      float* own = scratch + thread * band_rows_ * gathered_step();
      if (gathered_[thread] != band) {
        patches_.Gather(kernels_, addresses[node_.inputs[0]], top, top + args.rows, own, gathered_step());
        gathered_[thread] = band;
      }
      args.input = own;
      args.input_step = gathered_step();
    }
    kernels_.dense(args);
  }

  const kernels::DecoderKernels& kernels_;
  const Graph& graph_;
  const Node& node_;
  const Panels panels_;
  const std::byte* packed_;
  pthreadpool_t pool_;
  Patches patches_;
  size_t band_rows_ = 0;          // as even as whole tiles allow
  std::vector<size_t> gathered_;  // by thread: the band that its scratch holds
};

}  // namespace

bool IsDense(const Graph& graph, const Node& node) {
  const auto is_float = [&](ValueId id) {
    return graph.values[id].type == DataType::kFp32 || graph.values[id].type == DataType::kFp16;
  };
  const auto is_constant = [&](ValueId id) { return graph.values[id].is_constant(); };
  return (node.op == Op::kLinear || (node.op == Op::kConv && node.get<Convolution>().groups == 1)) &&
         std::ranges::all_of(node.inputs, is_float) &&
         std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_constant);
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
            return panels.Pack(WeightBytes::Of(graph, node, sources), FloatTypeOf(graph.input(node, 1)));
          }};
}

std::unique_ptr<Step> BindDense(const kernels::KernelSet& set, const StepContext& context) {
  return std::make_unique<DenseStep>(set, context);
}

}  // namespace tare::native
