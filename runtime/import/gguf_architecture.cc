#include "runtime/import/family.h"
#include "runtime/import/gguf_settings.h"

namespace tare::importer {
namespace {

// Factors for single frequencies are tensors, and are read later.
Status ReadGgufRope(const GgufSettings& settings, uint32_t context_limit, Rope& rope) {
  TARE_ASSIGN(rope.base, settings.Number("rope.freq_base", 10000));
  TARE_ASSIGN(rope.size, settings.Count("rope.dimension_count", 0));
  TARE_ASSIGN(rope.short_context, settings.Count("rope.scaling.original_context_length", context_limit));
  TARE_ASSIGN(rope.attention_factor, settings.Number("rope.scaling.attn_factor", 1));
  if (!(rope.attention_factor > 0)) return BadModel("'", settings.prefix, "rope.scaling.attn_factor' must be over 0");
  TARE_ASSIGN(const std::string kind, settings.header.Text(settings.prefix + "rope.scaling.type", "linear"));
  TARE_ASSIGN(const double old_factor, settings.Number("rope.scale_linear", 1));
  TARE_ASSIGN(double factor, settings.Number("rope.scaling.factor", old_factor));
  if (factor == 0) factor = 1;
  if (kind == "linear") rope.scaling = LinearScaling{factor};
  if (kind == "linear" || kind == "none" || kind == "longrope") return {};
  if (kind != "yarn") return Unsupported("the rotary scaling is '", kind, "'; Tare knows linear, yarn and longrope");

  if (settings.Has("rope.scaling.yarn_log_multiplier"))
    return Unsupported("YaRN has a log multiplier, which Tare lacks");
  YarnScaling yarn{factor, static_cast<double>(rope.short_context)};
  TARE_ASSIGN(yarn.beta_fast, settings.Number("rope.scaling.yarn_beta_fast", yarn.beta_fast));
  TARE_ASSIGN(yarn.beta_slow, settings.Number("rope.scaling.yarn_beta_slow", yarn.beta_slow));
  TARE_ASSIGN(const double attention_factor,
              settings.Number("rope.scaling.yarn_attn_factor", YarnAttentionFactor(factor)));
  rope.scaling = yarn;
  rope.attention_factor *= attention_factor;
  return {};
}

// The pattern is a period, or a flag for each layer.
Status ReadGgufWindow(const GgufSettings& settings, Architecture& model) {
  TARE_ASSIGN(model.window, settings.Count("attention.sliding_window", 0));
  if (const Result<uint32_t> period = settings.Count("attention.sliding_window_pattern", 0); period.ok()) {
    model.slides = AllButEvery(*period);
    return {};
  }
  TARE_ASSIGN(const std::vector<double> flags,
              settings.header.Numbers(settings.prefix + "attention.sliding_window_pattern"));
  model.slides = ListedLayers(std::vector<bool>(flags.begin(), flags.end()));
  return {};
}

// LFM2 lists them by layer, with 0 for a convolution.
Result<uint32_t> ReadKvHeads(const GgufSettings& settings, uint32_t heads) {
  const Result<std::vector<double>> listed = settings.header.Numbers(settings.prefix + "attention.head_count_kv");
  if (!listed.ok() || listed->empty()) return settings.Count("attention.head_count_kv", heads);
  const double most = std::ranges::max(*listed);
  return most >= 0 && most <= heads ? static_cast<uint32_t>(most) : 0;
}

}  // namespace

Result<Architecture> GgufArchitecture(const GgufHeader& header) {
  TARE_ASSIGN(const std::string name, header.Text("general.architecture"));
  const auto family = std::ranges::find(Families(), name, &Family::gguf_name);
  if (name.empty() || family == Families().end()) {
    return Unsupported("the architecture is '", name, "'; Tare runs ", ListFamilies(&Family::gguf_name));
  }
  const GgufSettings settings{header, name + "."};
  TARE_ASSIGN(const double is_causal, settings.Number("attention.causal", 1));
  if (is_causal != 1) return Unsupported("'", name, ".attention.causal' is off, and Tare's attention is causal");
  if (header.HasAnyUnder("prism.hadamard."))
    return Unsupported("the weights are rotated (prism.hadamard), which Tare cannot undo");

  Architecture model{.family = *family, .interleaved_rope = (*family)->gguf_interleaves_rope};
  TARE_ASSIGN(model.layers, settings.Count("block_count"));
  TARE_ASSIGN(model.heads, settings.Count("attention.head_count"));
  TARE_ASSIGN(model.kv_heads, ReadKvHeads(settings, model.heads));
  TARE_ASSIGN(model.context_limit, settings.Count("context_length"));
  TARE_ASSIGN(model.norm_epsilon, settings.Number("attention.layer_norm_rms_epsilon"));
  TARE_TRY(ReadGgufRope(settings, model.context_limit, model.rope));
  if (model.family->gguf_has_window) TARE_TRY(ReadGgufWindow(settings, model));
  if (model.family->read_gguf != nullptr) TARE_TRY(model.family->read_gguf(settings, model));
  TARE_ASSIGN(const uint32_t experts, settings.Count("expert_used_count", 0));
  if (experts != model.experts_per_token) {
    return Unsupported("the architecture is '", name, "' with experts, as in Mixtral; Tare runs only qwen3moe's");
  }
  return model;
}

}  // namespace tare::importer
