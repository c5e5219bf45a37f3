#include <cmath>

#include "backend/engines/native/parallel.h"
#include "backend/engines/native/steps.h"
#include "backend/graph/tracing.h"

namespace tare::native {
namespace {

// A few microseconds of work.
constexpr size_t kBandTaskProducts = 32 << 10;

bool IsMatrixOperand(const Node& attention, size_t position) {
  return position < 3 || position >= attention.get<AttentionParams>().first_mask();
}

class TiledAttentionStep final : public Step {
 public:
  TiledAttentionStep(const kernels::KernelSet& set, const StepContext& context)
      : kernels_(set.decoder),
        node_(*context.nodes[0]),
        params_(node_.get<AttentionParams>()),
        producers_(context.producers),
        sizes_(*context.sizes),
        pool_(context.pool) {}

  Result<size_t> Reshape(std::span<const Shape> shapes) override {
    for (size_t i = 0; i < node_.inputs.size(); ++i) {
      if (IsMatrixOperand(node_, i))
        layouts_[i] = ConcreteLayout::Of(producers_[node_.inputs[i]]->get<Strided>().layout, sizes_);
    }
    query_ = shapes[node_.inputs[0]];
    value_ = shapes[node_.inputs[2]];
    return Threads(pool_) * scratch_floats() * sizeof(float);
  }

  Status Run(std::span<std::byte* const> addresses, std::byte* scratch, bool) override {
    const size_t matrices = query_[0], queries = query_[1], width = value_[2];
    size_t keys = value_[1], first_query_keys = keys;
    if (params_.reach != AttentionParams::Reach::kAll) {
      const int64_t position = *AddressOf<int64_t>(addresses, node_.inputs[3]);
      if (position < 0 || !Fits(position, queries, keys)) {
        return BadArgument(queries, " token(s) at position ", position, " are out of range for a KV cache of ", keys);
      }
      keys = position + queries;
      first_query_keys = params_.reach == AttentionParams::Reach::kCausal ? position + 1 : keys;
    }
    if (matrices * queries * width == 0) return {};

    // The unit of work is one band of one head, in order of head, whose keys and values so stay in one core's cache.
    const size_t band = kernels_.band_lanes, bands = kernels::DivideRoundingUp(queries, band);
    const size_t unit_products = (std::min(band, queries) + 1) * keys * (query_[2] + width);
    ParallelRanges(
        pool_, matrices * bands, 1 + kBandTaskProducts / (unit_products + 1),
        [&](size_t first, size_t count, size_t thread) {
          for (size_t unit = first; unit < first + count; ++unit) {
            const size_t matrix = unit / bands, top = unit % bands * band, heads = params_.heads;
            const auto view = [&](size_t position, size_t row) { return MatrixOf(addresses, position, matrix, row); };
            std::array<kernels::Mask, AttentionParams::kMaxMasks> masks;
            const size_t mask_count = node_.inputs.size() - params_.first_mask();
            for (size_t i = 0; i < mask_count; ++i) {
              masks[i] = {view(params_.first_mask() + i, top), (params_.replacing_masks >> i & 1) != 0};
            }
            const size_t output_row = (matrix / heads * queries + top) * heads + matrix % heads;
            kernels_.attend_band({.queries = view(0, top),
                                  .keys = view(1, 0),
                                  .values = view(2, 0),
                                  .query_count = std::min(band, queries - top),
                                  .key_count = keys,
                                  .depth = query_[2],
                                  .width = width,
                                  .first_query_keys = first_query_keys + top,
                                  .masks = {masks.data(), mask_count},
                                  .scale = params_.scale,
                                  .masked_row = params_.zero_masked_rows || keys == 0 ? 0 : NAN,
                                  .output = AddressOf<float>(addresses, node_.outputs[0]) + output_row * width,
                                  .output_step = heads * width,
                                  .scratch = reinterpret_cast<float*>(scratch) + thread * scratch_floats()});
          }
        });
    return {};
  }

 private:
  size_t scratch_floats() const { return kernels::BandScratchFloats(query_[2], value_[2]); }

  // From `row` on.
  kernels::MatrixView MatrixOf(std::span<std::byte* const> addresses, size_t position, size_t matrix,
                               size_t row) const {
    const ConcreteLayout& walk = layouts_[position];
    const size_t rows = walk.loops.size() - 2;
    const float* data = AddressOf<float>(addresses, node_.inputs[position]);
    if (walk.loops[rows].extent == 0 || walk.loops[rows + 1].extent == 0) return {data, 0, 0};
    return {data + walk.Start(matrix, rows) + static_cast<int64_t>(row) * walk.loops[rows].step,
            static_cast<ptrdiff_t>(walk.loops[rows].step), static_cast<ptrdiff_t>(walk.loops[rows + 1].step)};
  }

  const kernels::DecoderKernels& kernels_;
  const Node& node_;
  const AttentionParams params_;
  std::span<const Node* const> producers_;
  const std::vector<int64_t>& sizes_;
  pthreadpool_t pool_;
  std::array<ConcreteLayout, 4 + AttentionParams::kMaxMasks> layouts_;  // by input
  Shape query_, value_;
};

}  // namespace

std::optional<ValueId> ViewOperandsInPlace(GraphEditor& editor, const Node& attention) {
  std::vector<ValueId> inputs = attention.inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!IsMatrixOperand(attention, i) || editor.producer(inputs[i], Op::kStridedView) != nullptr) continue;
    const Extents extents = editor.extents(inputs[i]);
    const Origin origin = Trace(editor, inputs[i]);
    const std::optional<Layout> layout = AsMatrices(origin.layout, extents[1], extents[2]);
    inputs[i] = editor.Emit(Op::kStridedView, {layout ? origin.base : inputs[i]},
                            Strided{layout.value_or(Layout::Dense(extents)), extents});
  }
  return inputs != attention.inputs ? std::optional(editor.Emit(attention.op, inputs, attention.attributes))
                                    : std::nullopt;
}

std::unique_ptr<Step> BindTiledAttention(const kernels::KernelSet& set, const StepContext& context) {
  return std::make_unique<TiledAttentionStep>(set, context);
}

}  // namespace tare::native
