// Mistral: Llama with a sliding window in every layer. Its GGUF files say "llama".

#include "runtime/import/family.h"

namespace tare::importer {
namespace {

Status ReadMistralConfig(const hf::Fields& config, Architecture& model) {
  if (!config["layer_types"].present()) model.slides = AllLayers(true);
  return {};
}

}  // namespace

const Family kMistral = {.model_type = "mistral",
                         .class_name = "MistralForCausalLM",
                         .config_defaults = R"({"max_position_embeddings": 131072, "sliding_window": 4096})",
                         .read_config = ReadMistralConfig,
                         .add_layer = AddLlamaLayer};

}  // namespace tare::importer
