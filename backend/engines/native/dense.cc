// Linear layers and convolutions in fp32 or fp16. An entry is a run of panels, each a row of fp32 biases and then
// [depth, band_lanes] weights of the input's type.

#include <cstring>

#include "backend/engines/native/bands.h"
#include "backend/engines/native/im2col.h"
#include "backend/engines/native/steps.h"
#include "backend/engines/weight_sources.h"
#include "kernels/float16.h"

namespace tare::native {
namespace {

using kernels::DivideRoundingUp;
using kernels::FloatType;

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
        node_(*context.nodes[0]),
        panels_(set, context.graph, node_),
        packed_(context.packed[0][0].data()),
        pool_(context.pool) {}

  // Each thread's scratch is a band of patches in fp32, unless the input is that already.
  Result<size_t> Reshape(std::span<const Shape> shapes) override {
    im2col_ = Im2col(node_, shapes);
    bands_ = Bands(im2col_.rows(), kernels::kMaxDenseRows, kernels::kDenseTileRows, pool_);
    is_in_place_ = im2col_.is_identity() && panels_.type == FloatType::kFp32;
    // An odd number of cache lines, so that rows fall in different sets.
    constexpr size_t kFloatsPerLine = kernels::kLineBytes / sizeof(float);
    row_step_ = is_in_place_ ? panels_.depth : RoundUp(panels_.depth, 2 * kFloatsPerLine) + kFloatsPerLine;
    return is_in_place_ ? 0 : Threads(pool_) * bands_.band_rows() * row_step_ * sizeof(float);
  }

  Status Run(std::span<std::byte* const> addresses, std::byte* scratch, bool) override {
    const auto rows_of = [&](Bands::Band band, size_t thread) {
      return is_in_place_ ? AddressOf<float>(addresses, node_.inputs[0]) + band.top * row_step_
                          : reinterpret_cast<float*>(scratch) + thread * bands_.band_rows() * row_step_;
    };
    const auto prepare = [&](Bands::Band band, size_t thread) {
      if (!is_in_place_) Gather(addresses[node_.inputs[0]], band, rows_of(band, thread));
    };
    const auto multiply = [&](Bands::Band band, size_t panel, size_t thread) {
      const size_t left = panel * panels_.lanes, first_output = band.top * panels_.channels + left;
      kernels_.dense({.input = rows_of(band, thread),
                      .input_step = row_step_,
                      .panel = packed_ + panel * panels_.bytes_each(),
                      .type = panels_.type,
                      .rows = band.rows,
                      .depth = panels_.depth,
                      .columns = std::min(panels_.lanes, panels_.channels - left),
                      .output = addresses[node_.outputs[0]] + first_output * ElementBytes(panels_.type),
                      .output_step = panels_.channels,
                      .min = node_.limits.min,
                      .max = node_.limits.max});
    };
    bands_.Run(panels_.count(), panels_.depth * panels_.lanes, prepare, multiply);
    return {};
  }

 private:
  void Gather(const std::byte* input, Bands::Band band, float* row) const {
    const auto copy = [&](size_t to, size_t from, size_t count) {
      if (panels_.type == FloatType::kFp16)
        return kernels_.widen_fp16(input + from * sizeof(uint16_t), count, row + to);
      std::memcpy(row + to, input + from * sizeof(float), count * sizeof(float));
    };
    const auto pad = [&](size_t to, size_t count) { std::fill_n(row + to, count, 0.0F); };
    for (size_t i = 0; i < band.rows; ++i, row += row_step_) im2col_.Gather(band.top + i, copy, pad);
  }

  const kernels::DecoderKernels& kernels_;
  const Node& node_;
  const Panels panels_;
  const std::byte* packed_;
  pthreadpool_t pool_;
  Im2col im2col_;
  Bands bands_;
  bool is_in_place_ = true;
  size_t row_step_ = 0;
};

}  // namespace

bool IsDense(const Graph& graph, const Node& node) {
  const auto is_float = [&](ValueId id) {
    return graph.values[id].type == DataType::kFp32 || graph.values[id].type == DataType::kFp16;
  };
  return IsIm2colGemm(graph, node) && std::ranges::all_of(node.inputs, is_float);
}

uint64_t DenseEntryBytes(const kernels::KernelSet& set, const Graph& graph, const Node& node) {
  return Panels(set, graph, node).bytes();
}

Job DensePackingJob(const kernels::KernelSet& set, const Graph& graph, const Node& node) {
  const Panels panels(set, graph, node);
  const FloatType source_type = FloatTypeOf(graph.input(node, 1));
  return {.kind = "native dense",
          .layout = FingerprintOperands(graph, node).Finish(),
          .packer = Fingerprint().Add("lanes.1", uint64_t{panels.lanes}).Finish(),
          .sources = WeightSlices(graph, node),
          .pack =
              [panels, source_type, &graph, &node](std::span<const SharedBytes> sources, pthreadpool_t) {
                Panels stripe = panels;
                stripe.channels = sources[0].bytes.size() / (panels.depth * ElementBytes(source_type));
                return stripe.Pack(WeightBytes::Of(graph, node, sources), source_type);
              },
          .stored = StoredLayout{.id = StoredLayout::kFloatPanels,
                                 .channels = panels.channels,
                                 .panel_channels = static_cast<uint32_t>(panels.lanes),
                                 .depth = static_cast<uint32_t>(panels.depth),
                                 .type = graph.input(node, 0).type,
                                 .transposed = panels.transposed,
                                 .whole_sources = source_type == panels.type}};
}

std::unique_ptr<Step> BindDense(const kernels::KernelSet& set, const StepContext& context) {
  return std::make_unique<DenseStep>(set, context);
}

}  // namespace tare::native
