#include "tools/import/decoder_graph.h"

#include <cmath>
#include <numbers>

#include "kernels/decoder_kernels.h"
#include "tools/import/weights.h"

namespace tare::tools {
namespace {

constexpr char kEmbedding[] = "model.embed_tokens.weight";
constexpr char kOutput[] = "lm_head.weight";

// Frequencies with many turns in the original context stay, those with few are slowed, and those between are blended.
double Stretch(double frequency, const Llama3Scaling& scaling) {
  const double turns = scaling.original_context * frequency / (2 * std::numbers::pi);
  if (turns >= scaling.high_frequency_factor) return frequency;
  if (turns <= scaling.low_frequency_factor) return frequency / scaling.factor;
  return std::lerp(
      frequency / scaling.factor, frequency,
      (turns - scaling.low_frequency_factor) / (scaling.high_frequency_factor - scaling.low_frequency_factor));
}

// Tools save a tied matrix under either name, or both. As in transformers, two that differ are not tied after all.
Status KeepTiedMatrixOnce(TensorTable& tensors) {
  if (!tensors.contains(kOutput)) return {};
  const Tensor& embedding = tensors.try_emplace(kEmbedding, tensors[kOutput]).first->second[0];
  TARE_ASSIGN(const bool same, HaveSameValues(embedding, tensors[kOutput][0]));
  if (same) tensors.erase(kOutput);
  return {};
}

std::string LayerPrefix(size_t layer) { return Concat("model.layers.", layer, "."); }

class DecoderPlanner {
 public:
  DecoderPlanner(const Architecture& architecture, TensorTable tensors, std::optional<DataType> wanted)
      : model_(architecture), weights_(std::move(tensors), wanted, graph_) {}

  Result<DecoderPlan> Plan() && {
    TARE_TRY(FindHeadSize());
    TARE_ASSIGN(const std::vector<float> frequencies, RotaryFrequencies());
    const auto list = [this] { return graph_.Input(DataType::kInt32, {kMaxBatchTokens}, /*dynamic_axes=*/1); };
    const ValueId tokens = list();
    positions_ = list();
    const ValueId scored_rows = list();
    angles_ = graph_.Add(Op::kRotaryTable,
                         {positions_, graph_.Constant("rotary.frequencies", {head_size_ / 2}, frequencies)});

    const bool tied = model_.tied.value_or(true) && !weights_.Has(kOutput);
    const ValueId embedding = tied ? weights_.OutputMatrix(kEmbedding) : weights_.Matrix(kEmbedding);
    ValueId x = graph_.Add(Op::kGather, {tokens, embedding});
    for (size_t layer = 0; HasLayer(layer) && weights_.ok(); ++layer) {
      const std::string prefix = LayerPrefix(layer);
      x = graph_.Add(Op::kAdd, {x, Attention(Normalize(x, prefix + "input_layernorm"), prefix + "self_attn.")});
      // Past the last attention, no token needs another.
      if (!HasLayer(layer + 1)) x = graph_.Add(Op::kGather, {scored_rows, x});
      x = graph_.Add(Op::kAdd, {x, FeedForward(Normalize(x, prefix + "post_attention_layernorm"), prefix + "mlp.")});
    }
    const ValueId scorer = tied ? embedding : weights_.OutputMatrix(kOutput);
    graph_.Output(graph_.Add(Op::kLinear, {Quantize(Normalize(x, "model.norm")), scorer}));

    DecoderPlan plan;
    TARE_ASSIGN(plan.transfers, std::move(weights_).Finish());
    TARE_ASSIGN(plan.graph, std::move(graph_).Build().In("the tensors' shapes do not fit the architecture"));
    return plan;
  }

 private:
  bool HasLayer(size_t layer) const {
    return model_.layers != 0 ? layer < model_.layers : weights_.Has(LayerPrefix(layer) + "input_layernorm.weight");
  }

  Status FindHeadSize() {
    const std::string query = LayerPrefix(0) + "self_attn.q_proj.weight";
    const uint64_t rows = weights_.Rows(query);
    if (rows == 0) return BadModel("the tensor '", query, "' is missing");
    if (model_.heads == 0 || rows % model_.heads != 0)
      return BadModel("'", query, "' does not hold ", model_.heads, " heads");
    head_size_ = rows / model_.heads;
    if (model_.head_size != 0 && model_.head_size != head_size_) {
      return Unsupported("the rotary size is ", model_.head_size, ", but '", query, "' has heads of ", head_size_);
    }
    if (head_size_ % kernels::kHeadSizeStep != 0 || head_size_ > kernels::kMaxHeadSize) {
      return Unsupported("the head size is ", head_size_, ", but must be a multiple of ", kernels::kHeadSizeStep,
                         " up to ", kernels::kMaxHeadSize);
    }
    return model_.context_limit != 0 ? Status() : BadModel("the context length is 0");
  }

  Result<std::vector<float>> RotaryFrequencies() {
    std::vector<float> divisors(head_size_ / 2, 1), frequencies;
    if (weights_.Has(kRotaryDivisors)) {
      TARE_ASSIGN(divisors, ReadValues(weights_.Take(kRotaryDivisors)[0], divisors.size()));
    }
    for (const float divisor : divisors) {
      double frequency = std::pow(model_.rotary_base, -2.0 * frequencies.size() / head_size_) / divisor;
      if (model_.rotary_scaling) frequency = Stretch(frequency, *model_.rotary_scaling);
      if (!std::isfinite(frequencies.emplace_back(frequency)))
        return BadModel("the rotary base or scaling is not valid");
    }
    return frequencies;
  }

  ValueId Quantize(ValueId x) { return graph_.QuantizeRows(x, 1, kActivationGroup); }

  ValueId Normalize(ValueId x, const std::string& name) {
    return graph_.Add(Op::kRmsNorm, {x, weights_.Vector(name + ".weight")}, Norm{model_.norm_epsilon});
  }

  ValueId Linear(ValueId quantized, const std::string& name, size_t interleaved_head = 0) {
    std::vector<ValueId> inputs = {quantized, weights_.Matrix(name + ".weight", interleaved_head)};
    if (weights_.Has(name + ".bias")) inputs.push_back(weights_.Vector(name + ".bias", interleaved_head));
    return graph_.Add(Op::kLinear, std::move(inputs));
  }

  ValueId Attention(ValueId x, const std::string& prefix) {
    const ValueId quantized = Quantize(x);
    const auto turned = [&](const std::string& name) {
      ValueId heads = Linear(quantized, name + "_proj", model_.interleaved_rotary ? head_size_ : 0);
      if (model_.family >= Architecture::kQwen3) heads = Normalize(heads, name + "_norm");
      return graph_.Add(Op::kRotary, {heads, angles_});
    };
    const ValueId attended =
        graph_.Add(Op::kCachedAttention,
                   {turned(prefix + "q"), turned(prefix + "k"), Linear(quantized, prefix + "v_proj"), positions_},
                   Heads{static_cast<uint32_t>(head_size_), model_.context_limit});
    return Linear(Quantize(attended), prefix + "o_proj");
  }

  ValueId FeedForward(ValueId x, const std::string& prefix) {
    if (const size_t experts = weights_.Rows(prefix + "gate.weight");
        experts != 0 && model_.family == Architecture::kQwen3Moe) {
      const ValueId logits = graph_.Add(Op::kLinear, {x, weights_.FloatMatrix(prefix + "gate.weight")});
      const auto stack = [&](const char* which) { return weights_.Experts(prefix + "experts.", which, experts); };
      return graph_.Add(Op::kRoutedExperts, {x, logits, stack("gate_proj"), stack("up_proj"), stack("down_proj")},
                        Routing{model_.experts_per_token, model_.normalize_shares});
    }
    const ValueId quantized = Quantize(x);
    const ValueId gated =
        graph_.Add(Op::kSwiglu, {Linear(quantized, prefix + "gate_proj"), Linear(quantized, prefix + "up_proj")});
    return Linear(Quantize(gated), prefix + "down_proj");
  }

  const Architecture& model_;
  GraphBuilder graph_;
  Weights weights_;
  size_t head_size_ = 0;
  ValueId positions_ = 0;
  ValueId angles_ = 0;
};

}  // namespace

Result<DecoderPlan> PlanDecoder(const Architecture& architecture, TensorTable tensors, std::optional<DataType> wanted) {
  if (architecture.tied == true) TARE_TRY(KeepTiedMatrixOnce(tensors));
  return DecoderPlanner(architecture, std::move(tensors), wanted).Plan();
}

}  // namespace tare::tools
