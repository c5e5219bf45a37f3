#include <cmath>

#include "runtime/import/family.h"
#include "runtime/import/hf_config.h"

namespace tare::importer {
namespace {

using hf::Fields;

Result<const Family*> FamilyOf(const Fields& config) {
  const std::vector<Fields> classes = config["architectures"].List();
  const std::string name = config["model_type"].Text(), class_name = classes.empty() ? "" : classes[0].Text();
  for (const Family* family : Families()) {
    // Early Llama checkpoints spell the class "LLaMAForCausalLM".
    const bool generates =
        class_name.empty() || class_name.ends_with("ForCausalLM") || class_name == family->class_name;
    if (name.empty() ? class_name == family->class_name : name == family->model_type && generates) return family;
  }
  if (name.empty() && class_name.empty()) return BadModel("'model_type' is missing");
  return Unsupported("the architecture is '", name, name.empty() || class_name.empty() ? "" : "', '", class_name,
                     "'; Tare runs ", ListFamilies(&Family::model_type), ", as causal language models");
}

Status RequirePositive(const Fields& settings, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    if (!(settings[key].Number(0) > 0)) return BadModel("the rotary scaling needs a positive '", key, "'");
  }
  return {};
}

void ReadYarn(const Fields& settings, double factor, double original_context, Rope& rope) {
  const auto positive = [&](const char* key, double fallback) {
    return settings[key].Number(0) > 0 ? settings[key].Number(0) : fallback;
  };
  rope.scaling = YarnScaling{factor, original_context, positive("beta_fast", 32), positive("beta_slow", 1),
                             settings["truncate"].Flag(true)};
  const double weight = positive("mscale", 0), all_weight = positive("mscale_all_dim", 0);
  const bool has_weights = weight != 0 && all_weight != 0;
  rope.attention_factor = has_weights ? YarnAttentionFactor(factor, weight) / YarnAttentionFactor(factor, all_weight)
                                      : YarnAttentionFactor(factor);
}

Status ReadLongRope(const Fields& settings, double factor, uint32_t original_context, Rope& rope) {
  for (const Fields& item : settings["short_factor"].List())
    rope.freq_factors.push_back(static_cast<float>(item.Number(0)));
  for (const Fields& item : settings["long_factor"].List())
    rope.long_freq_factors.push_back(static_cast<float>(item.Number(0)));
  if (rope.freq_factors.empty() || rope.long_freq_factors.empty())
    return BadModel("LongRoPE needs 'short_factor' and 'long_factor'");
  rope.short_context = original_context;
  rope.attention_factor = factor <= 1 ? 1 : std::sqrt(1 + std::log(factor) / std::log(original_context));
  return {};
}

Result<LayerSet> SlidingLayers(const Fields& layer_types) {
  std::vector<bool> slides;
  for (const Fields& layer : layer_types.List()) {
    const std::string type = layer.Text();
    if (type != "sliding_attention" && type != "full_attention" && type != "conv")
      return Unsupported("a layer's type is '", type, "', which Tare lacks");
    slides.push_back(type == "sliding_attention");
  }
  return ListedLayers(std::move(slides));
}

Result<Architecture> ReadSharedSettings(const Family& family, const Fields& config) {
  const std::string activation = config["hidden_act"].Text("silu");
  if (activation != "silu" && activation != "swish" && !config["hidden_activation"].present()) {
    return Unsupported("'hidden_act' is '", activation, "'; Tare runs only silu");
  }
  if (!config["is_causal"].Flag(true) || config["use_bidirectional_attention"].Flag(false)) {
    return Unsupported("the model's attention is bidirectional, and Tare's is causal");
  }
  Architecture model{.family = &family};
  model.layers = config["num_hidden_layers"].Count(0);
  model.heads = config["num_attention_heads"].Count(32);
  model.kv_heads = config["num_key_value_heads"].Count(model.heads);
  model.head_size = config["head_dim"].Count(0);
  model.context_limit = config["max_position_embeddings"].Count(0);
  model.norm_epsilon = static_cast<float>(config["rms_norm_eps"].Number(1e-6));
  if (const Fields tied = config["tie_word_embeddings"]; tied.present()) model.tied = tied.Flag(false);
  model.window = config["sliding_window"].Count(0);
  TARE_ASSIGN(model.slides, SlidingLayers(config["layer_types"]));

  // transformers 4 has `rope_theta` and `rope_scaling`, and transformers 5 has both in `rope_parameters`.
  const Fields rope = config[config["rope_scaling"].present() ? "rope_scaling" : "rope_parameters"];
  TARE_ASSIGN(model.rope,
              HfRope(rope, config, config["rope_parameters"]["rope_theta"].Number(config["rope_theta"].Number(10000))));
  if (model.rope.partial_rotary_factor != 1 && !family.allows_partial_rope) {
    return Unsupported("'partial_rotary_factor' is not 1, and this architecture rotates whole heads");
  }
  if (const auto* yarn = std::get_if<YarnScaling>(&model.rope.scaling)) {
    const double stretched = std::min<double>(yarn->factor * yarn->original_context, INT32_MAX);
    if (stretched > model.context_limit) model.context_limit = static_cast<uint32_t>(stretched);
  }
  return model;
}

}  // namespace

Result<Rope> HfRope(const Fields& settings, const Fields& config, double default_base) {
  Rope rope{
      .base = settings["rope_theta"].Number(default_base),
      .partial_rotary_factor = settings["partial_rotary_factor"].Number(config["partial_rotary_factor"].Number(1))};
  if (rope.partial_rotary_factor <= 0 || rope.partial_rotary_factor > 1)
    return BadModel("'partial_rotary_factor' must be over 0, and at most 1");
  const std::string kind = settings["rope_type"].Text(settings["type"].Text("default").c_str());
  const uint32_t context = config["max_position_embeddings"].Count(0);
  const char* original_key = "original_max_position_embeddings";
  const uint32_t original = config[original_key].Count(settings[original_key].Count(context));
  const double factor = settings["factor"].Number(static_cast<double>(context) / std::max(original, 1U));

  if (kind == "linear") {
    TARE_TRY(RequirePositive(settings, {"factor"}));
    rope.scaling = LinearScaling{factor};
  } else if (kind == "llama3") {
    TARE_TRY(RequirePositive(settings, {"factor", "low_freq_factor", "high_freq_factor"}));
    rope.scaling = Llama3Scaling{factor, settings["low_freq_factor"].Number(0), settings["high_freq_factor"].Number(0),
                                 static_cast<double>(original)};
  } else if (kind == "longrope" || kind == "su" || (kind == "yarn" && settings["long_factor"].present())) {
    TARE_TRY(ReadLongRope(settings, factor, original, rope));  // early Phi-3 files use the other two names
    rope.attention_factor = settings["attention_factor"].Number(rope.attention_factor);
  } else if (kind == "yarn") {
    ReadYarn(settings, factor, original, rope);
    rope.attention_factor = settings["attention_factor"].Number(rope.attention_factor);
  } else if (kind != "default") {
    return Unsupported("the rotary scaling is '", kind, "'; Tare knows linear, llama3, yarn and longrope");
  }
  return rope;
}

Result<Architecture> HfArchitecture(const Fields& config) {
  TARE_ASSIGN(const Family* family, FamilyOf(config));
  // Null counts as absent, except that it turns a window off.
  nlohmann::json complete = nlohmann::json::parse(family->config_defaults);
  const nlohmann::json& text_config = config["text_config"].json();
  for (const auto& [key, value] : (text_config.is_object() ? text_config : config.json()).items()) {
    if (!value.is_null() || key == "sliding_window") complete[key] = value;
  }
  Status first_error;
  const Fields settings(complete, first_error);
  Result<Architecture> model = ReadSharedSettings(*family, settings);
  const Status read = model.ok() && family->read_config != nullptr ? family->read_config(settings, *model) : Status();
  TARE_TRY(first_error);
  TARE_TRY(read);
  return model;
}

}  // namespace tare::importer
