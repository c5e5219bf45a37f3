// Qwen2 is Llama with biases. Qwen3 normalizes each head's queries and keys, and Qwen3-MoE has experts too.

#include "runtime/import/family.h"

namespace tare::importer {
namespace {

constexpr char kQwenDefaults[] = R"({"max_position_embeddings": 32768, "sliding_window": 4096})";

Status ReadQwenConfig(const hf::Fields& config, Architecture& model) {
  if (config["layer_types"].present() || !config["use_sliding_window"].Flag(false)) return {};
  constexpr size_t kDefaultFirstSlidingLayer = 28;  // as in transformers
  model.slides = [first = config["max_window_layers"].Count(kDefaultFirstSlidingLayer)](size_t layer) {
    return layer >= first;
  };
  return {};
}

Status ReadQwenMoeConfig(const hf::Fields& config, Architecture& model) {
  model.slides = AllLayers(config["use_sliding_window"].Flag(false));
  model.experts_per_token = config["num_experts_per_tok"].Count(8);
  model.normalize_expert_weights = config["norm_topk_prob"].Flag(false);
  return {};
}

Status ReadQwenMoeGguf(const GgufSettings& settings, Architecture& model) {
  TARE_ASSIGN(model.experts_per_token, settings.Count("expert_used_count", 0));
  model.normalize_expert_weights = true;
  return {};
}

template <bool kHasExperts>
ValueId AddQwen3Layer(DecoderBlocks& blocks, ValueId x) {
  x = blocks.AddMixed(x, blocks.Attention(blocks.Norm(x, "input_layernorm"), DecoderBlocks::HeadNorms::kQueryAndKey));
  const ValueId normal = blocks.Norm(x, "post_attention_layernorm");
  return blocks.Add(x, kHasExperts && blocks.Has("mlp.gate") ? blocks.Experts(normal) : blocks.GatedMlp(normal));
}

}  // namespace

const Family kQwen2 = {.model_type = "qwen2",
                       .class_name = "Qwen2ForCausalLM",
                       .gguf_name = "qwen2",
                       .config_defaults = kQwenDefaults,
                       .read_config = ReadQwenConfig,
                       .add_layer = AddLlamaLayer};

const Family kQwen3 = {.model_type = "qwen3",
                       .class_name = "Qwen3ForCausalLM",
                       .gguf_name = "qwen3",
                       .config_defaults = kQwenDefaults,
                       .read_config = ReadQwenConfig,
                       .add_layer = AddQwen3Layer<false>};

const Family kQwen3Moe = {.model_type = "qwen3_moe",
                          .class_name = "Qwen3MoeForCausalLM",
                          .gguf_name = "qwen3moe",
                          .config_defaults = kQwenDefaults,
                          .read_config = ReadQwenMoeConfig,
                          .read_gguf = ReadQwenMoeGguf,
                          .add_layer = AddQwen3Layer<true>};

}  // namespace tare::importer
