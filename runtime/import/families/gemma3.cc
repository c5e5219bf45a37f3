// Gemma 3: five sliding layers to each global one, with a RoPE for each kind, and a norm on both sides of each block.

#include "runtime/import/family.h"
#include "runtime/import/hf_config.h"

namespace tare::importer {
namespace {

constexpr size_t kGlobalPeriod = 6;
constexpr char kGemma3Defaults[] = R"({
  "max_position_embeddings": 131072, "num_attention_heads": 8, "sliding_window": 4096, "rope_theta": 1e6,
  "hidden_activation": "gelu_pytorch_tanh"})";

Status ReadGemma3Config(const hf::Fields& config, Architecture& model) {
  if (const std::string activation = config["hidden_activation"].Text(); activation != "gelu_pytorch_tanh") {
    return Unsupported("'hidden_activation' is '", activation, "'; Tare runs only gelu_pytorch_tanh");
  }
  for (const char* key : {"attn_logit_softcapping", "final_logit_softcapping"}) {
    if (config[key].present()) return Unsupported("'", key, "' is set, which Tare lacks");
  }
  model.scales_embedding = model.norms_add_one = true;
  model.score_divisor = config["query_pre_attn_scalar"].Number(256);
  if (!config["layer_types"].present())
    model.slides = AllButEvery(config["sliding_window_pattern"].Count(kGlobalPeriod));

  // transformers 5 has settings for each kind of layer.
  const hf::Fields global = config["rope_parameters"]["full_attention"];
  if (global.present()) {
    TARE_ASSIGN(model.rope, HfRope(global, config, model.rope.base));
  }
  TARE_ASSIGN(model.sliding_rope, HfRope(config["rope_parameters"]["sliding_attention"], config,
                                         config["rope_local_base_freq"].Number(10000)));
  return {};
}

// The converter has added 1 to the norms' weights.
Status ReadGemma3Gguf(const GgufSettings& settings, Architecture& model) {
  TARE_ASSIGN(const double cap, settings.Number("final_logit_softcapping", 0));
  if (cap != 0) return Unsupported("'final_logit_softcapping' is set, which Tare lacks");
  model.scales_embedding = true;
  TARE_ASSIGN(model.sliding_rope.emplace().base, settings.Number("rope.freq_base_swa", 10000));
  if (!settings.Has("attention.sliding_window_pattern")) model.slides = AllButEvery(kGlobalPeriod);
  // The file does not hold the divisor, which differs from the head size only in the 27B model.
  constexpr size_t kLayersOf27B = 62;
  TARE_ASSIGN(const double width, settings.Number("embedding_length", 0));
  if (model.layers == kLayersOf27B && model.heads != 0) model.score_divisor = width / model.heads;
  return {};
}

ValueId AddGemma3Layer(DecoderBlocks& blocks, ValueId x) {
  const ValueId attended = blocks.Attention(blocks.Norm(x, "input_layernorm"), DecoderBlocks::HeadNorms::kQueryAndKey);
  x = blocks.AddMixed(x, blocks.Norm(attended, "post_attention_layernorm"));
  const ValueId fed = blocks.GatedMlp(blocks.Norm(x, "pre_feedforward_layernorm"), DecoderBlocks::Gate::kGelu);
  return blocks.Add(x, blocks.Norm(fed, "post_feedforward_layernorm"));
}

constexpr Renaming kGemma3GgufNames[] = {{".post_attention_layernorm.", ".pre_feedforward_layernorm."},
                                         {".post_attention_norm.", ".post_attention_layernorm."},
                                         {".post_ffw_norm.", ".post_feedforward_layernorm."}};
constexpr Renaming kGemma3VisionNames[] = {{"vision_tower.", ""},
                                           {"multi_modal_projector.", ""},
                                           {"language_model.model.", "model."},
                                           {"model.language_model.", "model."},
                                           {"language_model.lm_head.", "lm_head."}};

}  // namespace

const Family kGemma3 = {.model_type = "gemma3_text",
                        .class_name = "Gemma3ForCausalLM",
                        .gguf_name = "gemma3",
                        .config_defaults = kGemma3Defaults,
                        .gguf_has_window = true,
                        .read_config = ReadGemma3Config,
                        .read_gguf = ReadGemma3Gguf,
                        .gguf_names = kGemma3GgufNames,
                        .add_layer = AddGemma3Layer};

// From 4B up. Only the language model is imported.
const Family kGemma3WithVision = {.model_type = "gemma3",
                                  .class_name = "Gemma3ForConditionalGeneration",
                                  .config_defaults = kGemma3Defaults,
                                  .read_config = ReadGemma3Config,
                                  .hf_names = kGemma3VisionNames,
                                  .add_layer = AddGemma3Layer};

}  // namespace tare::importer
