#include "tools/import/hub.h"

namespace tare::tools {
namespace {

using hub::Fields;

struct ModelType {
  std::string_view name, class_name;
  Architecture::Family family;
  uint32_t context_limit;
};

constexpr ModelType kModelTypes[] = {{"llama", "LlamaForCausalLM", Architecture::kLlama, 2048},
                                     {"qwen2", "Qwen2ForCausalLM", Architecture::kQwen2, 32768},
                                     {"qwen3", "Qwen3ForCausalLM", Architecture::kQwen3, 32768},
                                     {"qwen3_moe", "Qwen3MoeForCausalLM", Architecture::kQwen3Moe, 32768}};

Result<ModelType> ModelTypeOf(const Fields& config) {
  const std::vector<Fields> classes = config["architectures"].List();
  const std::string name = config["model_type"].Text(), class_name = classes.empty() ? "" : classes[0].Text();
  for (const ModelType& type : kModelTypes) {
    // Early Llama checkpoints spell the class "LLaMAForCausalLM".
    const bool generates = class_name.empty() || class_name.ends_with("ForCausalLM");
    if (name.empty() ? class_name == type.class_name : name == type.name && generates) return type;
  }
  if (name.empty() && class_name.empty()) return BadModel("'model_type' is missing");
  return Unsupported("the architecture is '", name, name.empty() || class_name.empty() ? "" : "', '", class_name,
                     "'; Tare runs llama, qwen2, qwen3 and qwen3_moe, as causal language models");
}

// transformers 4 has `rope_theta` and `rope_scaling`, and transformers 5 has both in `rope_parameters`.
Status ReadRotary(const Fields& config, Architecture& result) {
  const Fields rotary = config[config["rope_scaling"].present() ? "rope_scaling" : "rope_parameters"];
  const double base = config["rope_parameters"]["rope_theta"].Number(config["rope_theta"].Number(10000));
  result.rotary_base = rotary["rope_theta"].Number(base);
  if (rotary["partial_rotary_factor"].Number(config["partial_rotary_factor"].Number(1)) != 1) {
    return Unsupported("'partial_rotary_factor' is not 1, and Tare turns whole heads");
  }
  const std::string kind = rotary["rope_type"].Text(rotary["type"].Text("default").c_str());
  if (kind == "default") return {};
  if (kind != "llama3") return Unsupported("the rotary scaling is '", kind, "'; Tare knows only 'llama3'");
  for (const char* key : {"factor", "low_freq_factor", "high_freq_factor"}) {
    if (!(rotary[key].Number(0) > 0)) return BadModel("the rotary scaling needs a positive '", key, "'");
  }
  result.rotary_scaling = {rotary["factor"].Number(0), rotary["low_freq_factor"].Number(0),
                           rotary["high_freq_factor"].Number(0),
                           rotary["original_max_position_embeddings"].Number(result.context_limit)};
  return {};
}

bool HasSlidingWindow(const Fields& config) {
  const auto slides = [](const Fields& kind) { return kind.Text() != "full_attention"; };
  if (config["layer_types"].present()) return std::ranges::any_of(config["layer_types"].List(), slides);
  // In the dense models, only the layers from `max_window_layers` on slide.
  const uint64_t whole_layers = config["model_type"].Text() == "qwen3_moe" ? 0 : config["max_window_layers"].Count(28);
  return config["use_sliding_window"].Flag(false) && whole_layers < config["num_hidden_layers"].Count(32);
}

}  // namespace

Result<Architecture> HubArchitecture(const Fields& config) {
  TARE_ASSIGN(const ModelType type, ModelTypeOf(config));
  if (const std::string activation = config["hidden_act"].Text("silu"); activation != "silu" && activation != "swish") {
    return Unsupported("'hidden_act' is '", activation, "'; Tare runs only silu");
  }
  if (!config["is_causal"].Flag(true) || config["use_bidirectional_attention"].Flag(false)) {
    return Unsupported("the model's attention is bidirectional, and Tare's is causal");
  }
  if (HasSlidingWindow(config)) return Unsupported("the model uses sliding-window attention, which Tare lacks");

  Architecture result{.family = type.family};
  result.layers = config["num_hidden_layers"].Count(0);
  result.heads = config["num_attention_heads"].Count(32);
  result.head_size = config["head_dim"].Count(0);
  result.context_limit = config["max_position_embeddings"].Count(type.context_limit);
  result.norm_epsilon = static_cast<float>(config["rms_norm_eps"].Number(1e-6));
  if (const Fields tied = config["tie_word_embeddings"]; tied.present()) result.tied = tied.Flag(false);
  if (type.family == Architecture::kQwen3Moe) {
    result.experts_per_token = config["num_experts_per_tok"].Count(8);
    result.normalize_shares = config["norm_topk_prob"].Flag(false);
  }
  TARE_TRY(ReadRotary(config, result));
  return result;
}

}  // namespace tare::tools
