#include "runtime/import/decoder_blocks.h"

#include <cmath>

#include "kernels/decoder_kernels.h"
#include "runtime/import/family.h"

namespace tare::importer {
namespace {

std::string LayerPrefix(size_t layer) { return Concat("model.layers.", layer, "."); }

}  // namespace

ValueId DecoderBlocks::Decoder() {
  const bool tied = model_.tied.value_or(true) && !weights_.Has(kOutputMatrix);
  const auto width = static_cast<double>(weights_.Columns(kEmbeddingMatrix));
  const ValueId embedding = weights_.Matrix(kEmbeddingMatrix, {tied ? MatrixRole::kOutput : MatrixRole::kEmbedding});
  ValueId x = graph_.Add(Op::kGather, {inputs_.tokens, embedding});
  if (model_.scales_embedding) x = Scale(x, std::sqrt(width));
  if (!HasLayer(0))
    weights_.RecordError(BadModel("the tensor '", LayerPrefix(0), "input_layernorm.weight' is missing"));
  for (layer_ = 0; HasLayer(layer_) && weights_.ok(); ++layer_) {
    prefix_ = LayerPrefix(layer_);
    x = model_.family->add_layer(*this, x);
  }
  prefix_ = "model.";
  const ValueId scorer = tied ? embedding : weights_.Matrix(kOutputMatrix, {MatrixRole::kOutput});
  return graph_.Add(Op::kLinear, {Quantize(Norm(x, "norm")), scorer});
}

bool DecoderBlocks::HasLayer(size_t layer) const {
  return model_.layers != 0 ? layer < model_.layers : weights_.Has(LayerPrefix(layer) + "input_layernorm.weight");
}

void DecoderBlocks::SplitRows(const std::string& name, std::initializer_list<const char*> parts) {
  std::vector<Weights::Share> shares;
  for (const char* part : parts) shares.push_back({prefix_ + part, 1});
  weights_.SplitRows(prefix_ + name, shares);
}

ValueId DecoderBlocks::Scale(ValueId x, double factor) {
  const auto number = static_cast<float>(factor);
  return number == 1 ? x : Multiply(x, graph_.Constant(Concat("scale.", number), {1}, {&number, 1}));
}

ValueId DecoderBlocks::AddMixed(ValueId x, ValueId mixed) {
  x = Add(x, mixed);
  return HasLayer(layer_ + 1) ? x : graph_.Add(Op::kGather, {inputs_.scored_rows, x});
}

ValueId DecoderBlocks::Norm(ValueId x, const std::string& name) {
  ValueId scales = weights_.Vector(prefix_ + name + ".weight");
  constexpr float kOne = 1;
  if (model_.norms_add_one) scales = Add(scales, graph_.Constant("one", {1}, {&kOne, 1}));
  return graph_.Add(Op::kRmsNorm, {x, scales}, tare::Norm{model_.norm_epsilon});
}

ValueId DecoderBlocks::Linear(ValueId quantized, const std::string& name, MatrixRole role, size_t interleaved_head) {
  const std::string stem = prefix_ + name;
  std::vector<ValueId> inputs = {quantized, weights_.Matrix(stem + ".weight", {role, layer_}, interleaved_head)};
  if (weights_.Has(stem + ".bias")) inputs.push_back(weights_.Vector(stem + ".bias", interleaved_head));
  return graph_.Add(Op::kLinear, std::move(inputs));
}

Status DecoderBlocks::FindHeadSize() {
  const std::string query = prefix_ + "self_attn.q_proj.weight";
  const uint64_t rows = weights_.Rows(query);
  if (rows == 0) return BadModel("the tensor '", query, "' is missing");
  if (model_.heads == 0 || rows % model_.heads != 0)
    return BadModel("'", query, "' does not hold ", model_.heads, " heads");
  head_size_ = rows / model_.heads;
  if (model_.head_size != 0 && model_.head_size != head_size_) {
    return Unsupported("the head size is ", model_.head_size, ", but '", query, "' has heads of ", head_size_);
  }
  if (head_size_ % kernels::kHeadSizeStep != 0 || head_size_ > kernels::kMaxHeadSize) {
    return Unsupported("the head size is ", head_size_, ", but must be a multiple of ", kernels::kHeadSizeStep,
                       " up to ", kernels::kMaxHeadSize);
  }
  return {};
}

// Elements that are not rotated get a frequency of 0, and an attention factor of 1.
Result<ValueId> DecoderBlocks::RopeTable(const Rope& rope) {
  if (rope_tables_.contains(&rope)) return rope_tables_[&rope];
  const size_t rotated = rope.RotatedSize(head_size_);
  if (rotated > head_size_ || rotated % 2 != 0 || (rotated != head_size_ && !model_.family->allows_partial_rope)) {
    return Unsupported("the rotary size is ", rotated, ", but '", prefix_, "self_attn.q_proj' has heads of ",
                       head_size_);
  }
  const auto frequencies = [&](const char* name, const std::vector<float>& freq_factors) -> Result<ValueId> {
    TARE_ASSIGN(std::vector<float> values, RopeFrequencies(rope, rotated, freq_factors));
    values.resize(head_size_ / 2);
    return graph_.Constant(Concat(&rope == &model_.rope ? "rotary." : "sliding_rotary.", name), {values.size()},
                           values);
  };
  TARE_ASSIGN(ValueId chosen, frequencies("frequencies", rope.freq_factors));
  if (!rope.long_freq_factors.empty()) {
    TARE_ASSIGN(const ValueId long_ones, frequencies("long_frequencies", rope.long_freq_factors));
    chosen = graph_.Add(Op::kLengthSwitch, {chosen, long_ones, inputs_.positions}, LengthLimit{rope.short_context});
  }
  ValueId table = graph_.Add(Op::kRotaryTable, {inputs_.positions, chosen});
  if (rope.attention_factor != 1) {
    std::vector<float> attention_factors(head_size_, 1);
    for (const size_t half : {size_t{0}, head_size_ / 2})
      std::fill_n(&attention_factors[half], rotated / 2, static_cast<float>(rope.attention_factor));
    table = Multiply(table, graph_.Constant("rotary.magnitudes", {head_size_}, attention_factors));
  }
  return rope_tables_[&rope] = table;
}

// Partial RoPE. kRotary pairs a head's first half with its second, so a head [a b c d], of which only a and b rotate
// together, is reordered to [a c b d]. Queries and keys are reordered alike, so their dot products do not change.
void DecoderBlocks::PairRotatedRows(const std::string& name, size_t rotated) {
  const size_t half = rotated / 2, rest = (head_size_ - rotated) / 2;
  if (rest != 0)
    weights_.ReorderRows(prefix_ + name, {{0, half}, {rotated, rest}, {half, half}, {rotated + rest, rest}});
}

ValueId DecoderBlocks::Attention(ValueId x, HeadNorms norms) {
  const std::string stem = prefix_ + "self_attn.";
  weights_.SplitRows(
      stem + "qkv_proj",
      {{stem + "q_proj", model_.heads}, {stem + "k_proj", model_.kv_heads}, {stem + "v_proj", model_.kv_heads}});
  if (head_size_ == 0) weights_.RecordError(FindHeadSize());
  if (!weights_.ok()) return x;
  const bool slides = model_.slides(layer_) && model_.window != 0;
  const Rope& rope = slides && model_.sliding_rope ? *model_.sliding_rope : model_.rope;
  const Result<ValueId> table = RopeTable(rope);
  weights_.RecordError(table.status());
  if (!table.ok()) return x;

  const ValueId quantized = Quantize(x);
  const auto project = [&](const std::string& name, MatrixRole role) {
    PairRotatedRows(name + "_proj", rope.RotatedSize(head_size_));
    ValueId heads = Linear(quantized, name + "_proj", role, model_.interleaved_rope ? head_size_ : 0);
    if (norms == HeadNorms::kQueryAndKey) heads = Norm(heads, name + "_norm");
    return model_.uses_rope(layer_) ? graph_.Add(Op::kRotary, {heads, *table}) : heads;
  };
  // The operator divides by the root of the head size.
  const double query_scale =
      model_.score_divisor > 0 ? std::sqrt(static_cast<double>(head_size_) / model_.score_divisor) : 1;
  const ValueId queries = Scale(project("self_attn.q", MatrixRole::kQuery), query_scale);
  const ValueId keys = project("self_attn.k", MatrixRole::kKey);
  const ValueId values = Linear(quantized, "self_attn.v_proj", MatrixRole::kValue);
  const uint32_t window = slides && model_.window < model_.context_limit ? model_.window : 0;
  const ValueId attended =
      graph_.Add(window != 0 ? Op::kSlidingAttention : Op::kCachedAttention, {queries, keys, values, inputs_.positions},
                 Heads{static_cast<uint32_t>(head_size_), model_.context_limit, window});
  return Linear(Quantize(attended), "self_attn.o_proj", MatrixRole::kMixerOutput);
}

ValueId DecoderBlocks::ShortConv(ValueId x, const std::string& name) {
  const std::string stem = prefix_ + name;
  // Checkpoints have a row for each channel.
  const ValueId taps = graph_.Add(Op::kTranspose, {weights_.Fp32Matrix(stem + ".weight")}, Permutation{{1, 0}});
  const ValueId convolved = graph_.Add(Op::kShortConv, {x, taps, inputs_.positions});
  return weights_.Has(stem + ".bias") ? Add(convolved, weights_.Vector(stem + ".bias")) : convolved;
}

ValueId DecoderBlocks::GatedMlp(ValueId x, Gate gate) {
  const ValueId quantized = Quantize(x);
  const ValueId gates = Linear(quantized, "mlp.gate_proj", MatrixRole::kGate);
  const ValueId up = Linear(quantized, "mlp.up_proj", MatrixRole::kUp);
  const ValueId gated =
      gate == Gate::kSilu ? graph_.Add(Op::kSwiglu, {gates, up}) : Multiply(graph_.Add(Op::kApproxGelu, {gates}), up);
  return Linear(Quantize(gated), "mlp.down_proj", MatrixRole::kDown);
}

ValueId DecoderBlocks::Experts(ValueId x) {
  const std::string router = prefix_ + "mlp.gate.weight";
  const size_t experts = weights_.Rows(router);
  const ValueId logits = graph_.Add(Op::kLinear, {x, weights_.Fp32Matrix(router)});
  const auto stack = [&](const char* which, MatrixRole role) {
    return weights_.Experts(prefix_ + "mlp.experts.", which, experts, {role, layer_});
  };
  return graph_.Add(Op::kRoutedExperts,
                    {x, logits, stack("gate_proj", MatrixRole::kGate), stack("up_proj", MatrixRole::kUp),
                     stack("down_proj", MatrixRole::kDown)},
                    Routing{model_.experts_per_token, model_.normalize_expert_weights});
}

}  // namespace tare::importer
