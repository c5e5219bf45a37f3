// LFM2: most layers mix tokens with a gated short convolution, and the rest with attention.

#include "runtime/import/family.h"

namespace tare::importer {
namespace {

Status ReadLfm2Config(const hf::Fields& config, Architecture& model) {
  model.norm_epsilon = static_cast<float>(config["norm_eps"].Number(1e-5));
  if (const hf::Fields tied = config["tie_embedding"]; tied.present()) model.tied = tied.Flag(true);
  return {};
}

ValueId GatedConvolution(DecoderBlocks& blocks, ValueId x) {
  blocks.SplitRows("conv.in_proj", {"conv.input_gate", "conv.output_gate", "conv.value"});
  const ValueId quantized = blocks.Quantize(x);
  const auto project = [&](const char* name) { return blocks.Linear(quantized, name, MatrixRole::kConvInput); };
  const ValueId input_gate = project("conv.input_gate"), output_gate = project("conv.output_gate");
  const ValueId convolved = blocks.ShortConv(blocks.Multiply(input_gate, project("conv.value")), "conv.conv");
  return blocks.Linear(blocks.Quantize(blocks.Multiply(convolved, output_gate)), "conv.out_proj",
                       MatrixRole::kMixerOutput);
}

ValueId AddLfm2Layer(DecoderBlocks& blocks, ValueId x) {
  const ValueId normal = blocks.Norm(x, "input_layernorm");
  x = blocks.AddMixed(x, blocks.Has("conv.in_proj") ? GatedConvolution(blocks, normal)
                                                    : blocks.Attention(normal, DecoderBlocks::HeadNorms::kQueryAndKey));
  return blocks.Add(x, blocks.GatedMlp(blocks.Norm(x, "post_attention_layernorm")));
}

constexpr Renaming kLfm2HfNames[] = {{".embedding_norm.", ".norm."},
                                     {".operator_norm.", ".input_layernorm."},
                                     {".ffn_norm.", ".post_attention_layernorm."},
                                     {".q_layernorm.", ".q_norm."},
                                     {".k_layernorm.", ".k_norm."},
                                     {".self_attn.out_proj.", ".self_attn.o_proj."},
                                     {".feed_forward.w1.", ".mlp.gate_proj."},
                                     {".feed_forward.w3.", ".mlp.up_proj."},
                                     {".feed_forward.w2.", ".mlp.down_proj."}};
constexpr Renaming kLfm2GgufNames[] = {{"token_embd_norm.", "model.norm."}, {".shortconv.", ".conv."}};

}  // namespace

const Family kLfm2 = {.model_type = "lfm2",
                      .class_name = "Lfm2ForCausalLM",
                      .gguf_name = "lfm2",
                      .config_defaults = R"({"max_position_embeddings": 128000, "rope_theta": 1e6})",
                      .gguf_has_window = true,
                      .read_config = ReadLfm2Config,
                      .hf_names = kLfm2HfNames,
                      .gguf_names = kLfm2GgufNames,
                      .add_layer = AddLfm2Layer};

}  // namespace tare::importer
