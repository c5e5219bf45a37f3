#pragma once

// A model family, such as Llama or Gemma 3, is a file in families/ and a row in family.cc. Decoders differ in few ways,
// so a family states only those: its names, its extra settings, and how one layer is put together from DecoderBlocks.
// Nothing outside its file tests which family a model is of.

#include <span>

#include "runtime/huggingface/json_fields.h"
#include "runtime/import/decoder_blocks.h"
#include "runtime/import/gguf.h"

namespace tare::importer {

// The keys of a GGUF file that begin with its architecture's name.
struct GgufSettings {
  const GgufHeader& header;
  std::string prefix;

  bool Has(const char* key) const { return header.Has(prefix + key); }
  Result<double> Number(const char* key, std::optional<double> fallback = {}) const {
    return header.Number(prefix + key, fallback);
  }
  Result<uint32_t> Count(const char* key, std::optional<uint32_t> fallback = {}) const {
    return header.Count(prefix + key, fallback);
  }
};

struct Family {
  std::string_view model_type, class_name;  // in config.json
  std::string_view gguf_name;               // empty if its GGUF files go by another family's
  const char* config_defaults;              // a JSON object: what transformers gives the keys that a file lacks
  bool gguf_interleaves_rope = false;
  bool gguf_has_window = false;      // if false, a sliding_window key in its GGUF files is a leftover, and is ignored
  bool allows_partial_rope = false;  // RoPE may rotate only the start of each head

  // Optional. Called after the settings that all families share have been read.
  Status (*read_config)(const hf::Fields& config, Architecture& model) = nullptr;
  Status (*read_gguf)(const GgufSettings& settings, Architecture& model) = nullptr;
  // DecoderBlocks looks tensors up by Llama's Hugging Face names. These map the family's own names to those.
  std::span<const Renaming> hf_names, gguf_names;

  // Adds one layer to the residual stream `x`.
  ValueId (*add_layer)(DecoderBlocks& blocks, ValueId x);
};

extern const Family kLlama, kMistral, kSmolLm3, kQwen2, kQwen3, kQwen3Moe, kGemma3, kGemma3WithVision, kLfm2, kPhi3;

std::span<const Family* const> Families();
// Such as "llama, qwen2", for an error.
std::string ListFamilies(std::string_view Family::*name);

// Attention and a SwiGLU, each after a norm.
ValueId AddLlamaLayer(DecoderBlocks& blocks, ValueId x);

}  // namespace tare::importer
