// Llama, and SmolLM2 and others that go by its name.

#include "runtime/import/family.h"

namespace tare::importer {

ValueId AddLlamaLayer(DecoderBlocks& blocks, ValueId x) {
  x = blocks.AddMixed(x, blocks.Attention(blocks.Norm(x, "input_layernorm")));
  return blocks.Add(x, blocks.GatedMlp(blocks.Norm(x, "post_attention_layernorm")));
}

const Family kLlama = {.model_type = "llama",
                       .class_name = "LlamaForCausalLM",
                       .gguf_name = "llama",
                       .config_defaults = R"({"max_position_embeddings": 2048})",
                       .gguf_interleaves_rope = true,
                       .gguf_has_window = true,
                       .add_layer = AddLlamaLayer};

}  // namespace tare::importer
