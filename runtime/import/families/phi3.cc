// Phi-3 and Phi-4-mini: Llama with fused matrices, LongRoPE, and in Phi-4-mini a part of each head that is not rotated.

#include "runtime/import/family.h"

namespace tare::importer {
namespace {

Status ReadPhi3Config(const hf::Fields& config, Architecture& model) {
  model.slides = AllLayers(true);
  return config["lm_head_bias"].Flag(false) ? Unsupported("'lm_head_bias' is set, which Tare lacks") : Status();
}

ValueId AddPhi3Layer(DecoderBlocks& blocks, ValueId x) {
  blocks.SplitRows("mlp.gate_up_proj", {"mlp.gate_proj", "mlp.up_proj"});
  return AddLlamaLayer(blocks, x);
}

constexpr Renaming kPhi3GgufNames[] = {{".mlp.up_proj.", ".mlp.gate_up_proj."}};

}  // namespace

const Family kPhi3 = {
    .model_type = "phi3",
    .class_name = "Phi3ForCausalLM",
    .gguf_name = "phi3",
    .config_defaults =
        R"({"max_position_embeddings": 4096, "rms_norm_eps": 1e-5, "original_max_position_embeddings": 4096})",
    .gguf_has_window = true,
    .allows_partial_rope = true,
    .read_config = ReadPhi3Config,
    .gguf_names = kPhi3GgufNames,
    .add_layer = AddPhi3Layer};

}  // namespace tare::importer
