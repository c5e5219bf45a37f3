// The parts of a GGUF model, and what llama.cpp's tensor names mean.

#include <cstdio>
#include <utility>

#include "kernels/decoder_kernels.h"
#include "runtime/huggingface/files.h"
#include "runtime/import/family.h"
#include "runtime/import/gguf_settings.h"

namespace tare::importer {
namespace {

using Names = std::map<std::string_view, std::string_view>;

// A part that is not listed stays as it is, for the model's family to rename, or to be refused later.
std::string HfName(const std::string& name) {
  static const Names kParts = {{"token_embd", "model.embed_tokens"},
                               {"output_norm", "model.norm"},
                               {"output", "lm_head"},
                               {"attn_norm", "input_layernorm"},
                               {"attn_q", "self_attn.q_proj"},
                               {"attn_k", "self_attn.k_proj"},
                               {"attn_v", "self_attn.v_proj"},
                               {"attn_qkv", "self_attn.qkv_proj"},
                               {"attn_q_norm", "self_attn.q_norm"},
                               {"attn_k_norm", "self_attn.k_norm"},
                               {"attn_output", "self_attn.o_proj"},
                               {"ffn_norm", "post_attention_layernorm"},
                               {"ffn_gate", "mlp.gate_proj"},
                               {"ffn_up", "mlp.up_proj"},
                               {"ffn_down", "mlp.down_proj"},
                               {"ffn_gate_inp", "mlp.gate"},
                               {"ffn_gate_exps", "mlp.experts.gate_proj"},
                               {"ffn_up_exps", "mlp.experts.up_proj"},
                               {"ffn_gate_up_exps", "mlp.experts.gate_up_proj"},
                               {"ffn_down_exps", "mlp.experts.down_proj"}};
  const size_t begin = name.starts_with("blk.") ? name.find('.', 4) + 1 : 0;
  const size_t end = name.find('.', begin);
  if (end == std::string::npos) return name;
  const std::string_view part = std::string_view(name).substr(begin, end - begin);
  return Concat(begin == 0 ? "" : "model.layers" + name.substr(3, begin - 3),
                kParts.contains(part) ? kParts.at(part) : part, name.substr(end));
}

// NVFP4 weights come with a ".scale": one factor, or one for each expert. Other scales are for activations.
Status ApplyTensorScales(TensorTable& tensors) {
  constexpr uint64_t kMostFactors = 4096;
  for (auto& [name, parts] : tensors) {
    if (!name.ends_with(".weight")) continue;
    const std::string stem = name.substr(0, name.rfind('.'));
    for (const char* unused : {".input_scale", ".k_scale", ".v_scale"}) tensors.erase(stem + unused);
    const auto scale = tensors.extract(stem + ".scale");
    if (scale.empty()) continue;
    const Tensor whole = parts[0], &table = scale.mapped()[0];
    TARE_ASSIGN(const std::vector<float> factors, ReadValues(table, std::min(table.columns, kMostFactors)));
    if (whole.rows % factors.size() != 0) return BadModel("'", table.name, "' does not fit '", whole.name, "'");
    const uint64_t rows = whole.rows / factors.size();
    parts.clear();
    for (const float factor : factors) parts.emplace_back(whole.Rows(parts.size() * rows, rows)).multiplier = factor;
  }
  return {};
}

// A factor for each rotary frequency: Llama 3's scaling, or LongRoPE's two sets.
Status TakeRopeFactors(TensorTable& tensors, Rope& rope) {
  for (const auto& [name, freq_factors] :
       {std::pair("rope_freqs.weight", &rope.freq_factors), std::pair("rope_factors_short.weight", &rope.freq_factors),
        std::pair("rope_factors_long.weight", &rope.long_freq_factors)}) {
    const auto found = tensors.extract(name);
    if (found.empty()) continue;
    const Tensor& tensor = found.mapped()[0];
    TARE_ASSIGN(*freq_factors, ReadValues(tensor, std::min<uint64_t>(tensor.columns, kernels::kMaxHeadSize)));
  }
  return {};
}

// The parts of a split file are NAME-00001-of-00003.gguf and so on.
std::string SplitSuffix(uint32_t index, uint32_t count) {
  std::array<char, 40> text{};
  std::snprintf(text.data(), text.size(), "-%05u-of-%05u.gguf", index + 1, count);
  return text.data();
}

Result<std::vector<std::string>> PartsOf(const std::string& path) {
  constexpr uint32_t kMostParts = 99999;
  TARE_ASSIGN(const SharedBytes file, hf::MapCheckpointFile(path));
  // Only a name of that form is worth parsing twice.
  if (path.find("-of-") == std::string::npos) return std::vector{path};
  TARE_ASSIGN(const GgufHeader header, GgufHeader::Parse(file.bytes, path).In(path));
  TARE_ASSIGN(const uint32_t count, header.Count("split.count", 1).In(path));
  TARE_ASSIGN(const uint32_t index, header.Count("split.no", 0).In(path));
  const std::string suffix = SplitSuffix(index, count);
  if (count <= 1 || count > kMostParts || !path.ends_with(suffix)) return std::vector{path};
  std::vector<std::string> parts;
  while (parts.size() < count)
    parts.push_back(path.substr(0, path.size() - suffix.size()) + SplitSuffix(parts.size(), count));
  return parts;
}

Status AddPart(Bytes file, size_t index, Checkpoint& checkpoint) {
  TARE_ASSIGN(GgufHeader header, GgufHeader::Parse(file, checkpoint.files[index]));
  TARE_ASSIGN(const uint32_t count, header.Count("split.count", 1));
  TARE_ASSIGN(const uint32_t stated_index, header.Count("split.no", 0));
  if (std::max(count, 1U) != checkpoint.files.size() || stated_index != index) {
    return BadModel("this is part ", stated_index + 1, " of ", count, ", so its name must end in ",
                    SplitSuffix(stated_index, count));
  }
  if (index == 0) {
    TARE_ASSIGN(checkpoint.architecture, GgufArchitecture(header));
    if (header.Has("tokenizer.ggml.tokens")) {
      TARE_ASSIGN(checkpoint.vocabulary, GgufVocabulary(header));
    }
  }
  for (const Tensor& tensor : header.tensors) {
    if (!checkpoint.tensors.try_emplace(HfName(tensor.name), 1, tensor).second)
      return BadModel("'", tensor.name, "' comes twice");
  }
  return {};
}

}  // namespace

Result<Checkpoint> ReadGgufCheckpoint(const std::filesystem::path& path) {
  Checkpoint checkpoint;
  TARE_ASSIGN(checkpoint.files, PartsOf(path));
  for (size_t i = 0; i < checkpoint.files.size(); ++i) {
    TARE_ASSIGN(const SharedBytes file, hf::MapCheckpointFile(checkpoint.files[i]));
    TARE_TRY(AddPart(file.bytes, i, checkpoint).In(checkpoint.files[i]));
  }
  TARE_TRY(ApplyTensorScales(checkpoint.tensors).In(path.string()));
  TARE_TRY(TakeRopeFactors(checkpoint.tensors, checkpoint.architecture.rope).In(path.string()));
  TARE_TRY(Rename(checkpoint.architecture.family->gguf_names, checkpoint.tensors).In(path.string()));
  return checkpoint;
}

}  // namespace tare::importer
