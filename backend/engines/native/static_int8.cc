// Linear layers and convolutions from int8 to int8, on the qc8 kernels. They give XNNPACK's bits: each channel's sum is
// exact, bias included, and is then scaled once in fp32 and rounded to nearest even. One step's difference would grow
// from layer to layer.

#include <cmath>
#include <cstring>

#include "backend/engines/native/bands.h"
#include "backend/engines/native/im2col.h"
#include "backend/engines/native/quantized_linear.h"
#include "backend/engines/native/steps.h"
#include "backend/engines/weight_sources.h"

namespace tare::native {
namespace {

constexpr size_t kStripChannels = 64;

kernels::WeightShape Int8ShapeOf(const Graph& graph, const Node& node) {
  const Shape& weights = graph.input(node, 1).shape;
  return {kernels::WeightFormat::kQc8, weights[0], static_cast<size_t>(weights.element_count() / weights[0])};
}

// The kernel adds -zero_point * header.sum to each dot product. With a zero point of -1 it adds header.sum itself, so
// the packer stores there the bias and the correction for the input's real zero point.
constexpr kernels::RowQuantization kStartFromHeader = {.scale = 1, .zero_point = -1};

Result<Block> PackStaticInt8(const kernels::KernelSet& set, const Graph& graph, const Node& node,
                             const WeightBytes& source, pthreadpool_t pool) {
  const Value& weights = graph.input(node, 1);
  if (!source.scales.empty()) TARE_TRY(CheckScales(graph, weights, source.scales, ScaleRule::kPositiveNormal));
  const Quantization &input = graph.input(node, 0).quantization, &output = graph.output(node).quantization;
  const QuantizedLinear linear(set, Int8ShapeOf(graph, node).WithRowsIn(source.weights.size()));
  std::vector<float> scales(linear.shape().channels, weights.quantization.scale);
  for (size_t channel = 0; channel < scales.size(); ++channel) {
    if (!source.scales.empty()) scales[channel] = LoadUnaligned<float>(source.scales, channel * sizeof(float));
    scales[channel] = input.scale * scales[channel] / output.scale;
    if (!std::isfinite(scales[channel])) return Unsupported("the ratio of its scales is out of range");
  }
  TARE_ASSIGN(Block packed, Block::Allocate(linear.packed_bytes()));
  linear.Pack({.weights = source.weights.data(), .scales = scales.data()}, packed.data(), pool);

  const uint32_t zero_code = input.zero_point + kernels::CodeOffset(linear.activation_layout().code);
  for (size_t channel = 0; channel < scales.size(); ++channel) {
    std::byte* header = packed.data() + channel / kernels::kPanelChannels * linear.panel_bytes();
    auto* sums = reinterpret_cast<uint32_t*>(header + offsetof(kernels::PanelHeader, sum));
    uint32_t& sum = sums[channel % kernels::kPanelChannels];
    sum = (source.bias.empty() ? 0 : LoadUnaligned<uint32_t>(source.bias, channel * sizeof(int32_t))) - zero_code * sum;
  }
  return packed;
}

class StaticInt8Step final : public Step {
 public:
  StaticInt8Step(const kernels::KernelSet& set, const StepContext& context)
      : kernel_(set.For(kernels::WeightFormat::kQc8)),
        requantize_(set.decoder.requantize),
        node_(*context.nodes[0]),
        shape_(Int8ShapeOf(context.graph, node_)),
        input_(context.graph.input(node_, 0).quantization),
        output_(context.graph.output(node_).quantization),
        least_(StepsFromZero(node_.limits.min)),
        most_(StepsFromZero(node_.limits.max)),
        packed_(context.packed[0][0].data()),
        pool_(context.pool) {
    starts_.fill(kStartFromHeader);
  }

  // Each thread's scratch is one patch, a band's tiles, and a band's results for one strip.
  Result<size_t> Reshape(std::span<const Shape> shapes) override {
    im2col_ = Im2col(node_, shapes);
    bands_ = Bands(im2col_.rows(), kernels::kMaxMatmulRows, kernel_.activations.tile_rows, pool_);
    tiles_offset_ = RoundUp(shape_.depth, kernels::kLineBytes);
    results_offset_ =
        tiles_offset_ + RoundUp(kernel_.activations.PaddedRows(bands_.band_rows()) * row_bytes(), kernels::kLineBytes);
    thread_bytes_ = results_offset_ + bands_.band_rows() * kStripChannels * sizeof(float);
    return Threads(pool_) * thread_bytes_;
  }

  Status Run(std::span<std::byte* const> addresses, std::byte* scratch, bool) override {
    const auto prepare = [&](Bands::Band band, size_t thread) {
      Arrange(addresses[node_.inputs[0]], band, scratch + thread * thread_bytes_);
    };
    const auto multiply = [&](Bands::Band band, size_t strip, size_t thread) {
      Multiply(band, strip * kStripChannels, scratch + thread * thread_bytes_, addresses[node_.outputs[0]]);
    };
    bands_.Run(kernels::DivideRoundingUp(shape_.channels, kStripChannels), kStripChannels * shape_.depth, prepare,
               multiply);
    return {};
  }

 private:
  size_t row_bytes() const { return shape_.blocks() * kernel_.activations.block_bytes(); }

  // `limit` quantized as the output is, less the zero point.
  float StepsFromZero(float limit) const {
    const auto zero = static_cast<float>(output_.zero_point);
    return std::nearbyint(std::clamp(limit / output_.scale + zero, -128.0F, 127.0F)) - zero;
  }

  void Arrange(const std::byte* input, Bands::Band band, std::byte* scratch) const {
    const auto copy = [&](size_t to, size_t from, size_t count) { std::memcpy(scratch + to, input + from, count); };
    const auto pad = [&](size_t to, size_t count) { std::memset(scratch + to, input_.zero_point, count); };
    const size_t tile_rows = kernel_.activations.tile_rows;
    for (size_t top = 0; top < band.rows; top += tile_rows) {
      const size_t height = std::min(tile_rows, band.rows - top);
      for (size_t i = 0; i < height; ++i) {
        const size_t row = band.top + top + i;
        if (!im2col_.is_identity()) im2col_.Gather(row, copy, pad);
        kernel_.arrange({.row = im2col_.is_identity() ? input + row * shape_.depth : scratch,
                         .depth = shape_.depth,
                         .layout = kernel_.activations,
                         .tile = scratch + tiles_offset_ + top * row_bytes(),
                         .height = height,
                         .index = i});
      }
    }
  }

  // The kernel is given the strip as if it were a whole layer.
  void Multiply(Bands::Band band, size_t left, std::byte* scratch, std::byte* output) const {
    const kernels::WeightShape strip = {shape_.format, std::min(kStripChannels, shape_.channels - left), shape_.depth};
    auto* results = reinterpret_cast<float*>(scratch + results_offset_);
    kernel_.matmul({.shape = strip,
                    .packed = packed_ + left / kernels::kPanelChannels * shape_.panel_bytes(),
                    .first_panel = 0,
                    .panels = strip.panels(),
                    .tiles = scratch + tiles_offset_,
                    .quantization = starts_.data(),
                    .rows = band.rows,
                    .output = {.data = results, .min = least_, .max = most_}});
    requantize_({.steps = results,
                 .rows = band.rows,
                 .columns = strip.channels,
                 .zero_point = output_.zero_point,
                 .output = output + band.top * shape_.channels + left,
                 .output_step = shape_.channels});
  }

  const kernels::Kernel& kernel_;
  void (*const requantize_)(const kernels::RequantizeArgs&);
  const Node& node_;
  const kernels::WeightShape shape_;
  const Quantization &input_, &output_;
  const float least_, most_;
  const std::byte* packed_;
  pthreadpool_t pool_;
  std::array<kernels::RowQuantization, kernels::kMaxMatmulRows> starts_;
  Im2col im2col_;
  Bands bands_;
  size_t tiles_offset_ = 0, results_offset_ = 0, thread_bytes_ = 0;
};

}  // namespace

bool IsStaticInt8(const Graph& graph, const Node& node) {
  if (!IsIm2colGemm(graph, node) || graph.input(node, 0).type != DataType::kQint8) return false;
  const Value& weights = graph.input(node, 1);
  return (weights.type == DataType::kQint8 || weights.type == DataType::kQcint8) &&
         (node.op == Op::kConv || !node.get<Product>().transposed) &&
         QuantizedLinear::Supports(Int8ShapeOf(graph, node));
}

uint64_t StaticInt8EntryBytes(const Graph& graph, const Node& node) {
  const kernels::WeightShape shape = Int8ShapeOf(graph, node);
  return uint64_t{shape.panels()} * shape.panel_bytes();
}

Job StaticInt8PackingJob(const kernels::KernelSet& set, const Graph& graph, const Node& node) {
  const Quantization &input = graph.input(node, 0).quantization, &output = graph.output(node).quantization;
  const int32_t code_offset = kernels::CodeOffset(set.For(kernels::WeightFormat::kQc8).activations.code);
  return {.kind = "native static int8",
          .layout = FingerprintOperands(graph, node).Add(input.scale, input.zero_point, output.scale).Finish(),
          .packer = Fingerprint().Add(set.order.id, code_offset).Finish(),
          .sources = WeightSlices(graph, node),
          .pack =
              [&set, &graph, &node](std::span<const SharedBytes> sources, pthreadpool_t pool) {
                return PackStaticInt8(set, graph, node, WeightBytes::Of(graph, node, sources), pool);
              },
          // The scales and the bias are mixed with the layer's own.
          .stored = StoredLayout::OfQuantized(set.order, Int8ShapeOf(graph, node), 0, /*whole_sources=*/1)};
}

std::unique_ptr<Step> BindStaticInt8(const kernels::KernelSet& set, const StepContext& context) {
  return std::make_unique<StaticInt8Step>(set, context);
}

}  // namespace tare::native
