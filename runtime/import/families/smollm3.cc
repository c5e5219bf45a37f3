// SmolLM3: Llama without RoPE in every fourth layer.

#include "runtime/import/family.h"

namespace tare::importer {
namespace {

constexpr size_t kNoRopePeriod = 4;

Status ReadSmolLm3Config(const hf::Fields& config, Architecture& model) {
  // Despite its name, the list has a 1 for each layer that has RoPE.
  std::vector<bool> listed;
  for (const hf::Fields& layer : config["no_rope_layers"].List()) listed.push_back(layer.Count(1) != 0);
  model.uses_rope = listed.empty() ? AllButEvery(config["no_rope_layer_interval"].Count(kNoRopePeriod))
                                   : ListedLayers(std::move(listed));
  if (!config["layer_types"].present() && config["use_sliding_window"].Flag(false))
    model.slides = std::not_fn(model.uses_rope);
  return {};
}

Status ReadSmolLm3Gguf(const GgufSettings& /*settings*/, Architecture& model) {
  model.uses_rope = AllButEvery(kNoRopePeriod);
  return {};
}

}  // namespace

const Family kSmolLm3 = {
    .model_type = "smollm3",
    .class_name = "SmolLM3ForCausalLM",
    .gguf_name = "smollm3",
    .config_defaults = R"({"max_position_embeddings": 32768, "num_attention_heads": 16, "rope_theta": 2e6})",
    .gguf_interleaves_rope = true,
    .read_config = ReadSmolLm3Config,
    .read_gguf = ReadSmolLm3Gguf,
    .add_layer = AddLlamaLayer};

}  // namespace tare::importer
