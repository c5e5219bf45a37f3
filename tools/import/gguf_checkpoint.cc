// What llama.cpp's keys and tensor names mean.

#include <cstdio>
#include <utility>

#include "runtime/hub/files.h"
#include "tools/import/checkpoint.h"
#include "tools/import/gguf.h"

namespace tare::tools {
namespace {

using Names = std::map<std::string_view, std::string_view>;

Result<Architecture> GgufArchitecture(const GgufHeader& header) {
  using enum Architecture::Family;
  const std::map<std::string, Architecture::Family> families = {
      {"llama", kLlama}, {"qwen2", kQwen2}, {"qwen3", kQwen3}, {"qwen3moe", kQwen3Moe}};
  TARE_ASSIGN(const std::string name, header.Text("general.architecture"));
  if (!families.contains(name)) {
    return Unsupported("the architecture is '", name, "'; Tare runs llama, qwen2, qwen3 and qwen3moe");
  }
  TARE_ASSIGN(const std::string scaling, header.Text(name + ".rope.scaling.type", "linear"));
  TARE_ASSIGN(const double old_factor, header.Number(name + ".rope.scale_linear", 1));
  TARE_ASSIGN(const double factor, header.Number(name + ".rope.scaling.factor", old_factor));
  if (scaling != "none" && (scaling != "linear" || (factor != 0 && factor != 1))) {
    return Unsupported("the rotary scaling is '", scaling, "'; Tare knows only Llama 3's");
  }

  for (const std::string& key : {name + ".attention.causal", name + ".rope.scaling.attn_factor"}) {
    TARE_ASSIGN(const double value, header.Number(key, 1));
    if (value != 1) return Unsupported("'", key, "' is ", value, ", and Tare runs only models where it is 1");
  }
  if (header.HasAnyUnder("prism.hadamard."))
    return Unsupported("the weights are rotated (prism.hadamard), which Tare cannot undo");

  Architecture result{.family = families.at(name), .normalize_shares = true};
  result.interleaved_rotary = result.family == kLlama;
  TARE_ASSIGN(result.layers, header.Count(name + ".block_count"));
  TARE_ASSIGN(result.heads, header.Count(name + ".attention.head_count"));
  TARE_ASSIGN(result.key_heads, header.Count(name + ".attention.head_count_kv", result.heads));
  TARE_ASSIGN(result.head_size, header.Count(name + ".rope.dimension_count", 0));
  TARE_ASSIGN(result.context_limit, header.Count(name + ".context_length"));
  TARE_ASSIGN(result.norm_epsilon, header.Number(name + ".attention.layer_norm_rms_epsilon"));
  TARE_ASSIGN(result.rotary_base, header.Number(name + ".rope.freq_base", 10000));
  TARE_ASSIGN(result.experts_per_token, header.Count(name + ".expert_used_count", 0));
  if (result.experts_per_token != 0 && result.family != kQwen3Moe) {
    return Unsupported("the architecture is '", name, "' with experts, as in Mixtral; Tare runs only qwen3moe's");
  }
  return result;
}

Result<hub::Vocabulary> GgufSplitting(const GgufHeader& header) {
  using enum schema::text::Splitter;
  TARE_ASSIGN(const std::string model, header.Text("tokenizer.ggml.model"));
  if (model != "gpt2") {
    return Unsupported("the tokenizer is '", model, model == "llama" ? "' (SentencePiece)" : "'",
                       "; Tare knows only byte-level BPE ('gpt2')");
  }
  TARE_ASSIGN(const std::string pre, header.Text("tokenizer.ggml.pre", "default"));
  if (pre == "gpt-2") return hub::Vocabulary{.splitter = Gpt2};
  if (pre == "smollm") return hub::Vocabulary{.splitter = DigitsThenGpt2};
  if (pre == "qwen2" || pre == "deepseek-r1-qwen") return hub::Vocabulary{.splitter = Qwen2, .nfc = true};
  if (pre == "llama-bpe" || pre == "llama3" || pre == "llama-v3")
    return hub::Vocabulary{.splitter = Llama3, .whole_words = true};
  return Unsupported("the pre-tokenizer is '", pre, "'; Tare knows gpt-2, smollm, qwen2 and llama-bpe");
}

Result<hub::Vocabulary> GgufVocabulary(const GgufHeader& header) {
  constexpr double kControl = 3, kUserDefined = 4, kUnused = 5;
  TARE_ASSIGN(hub::Vocabulary result, GgufSplitting(header));
  TARE_ASSIGN(result.tokens, header.Texts("tokenizer.ggml.tokens"));
  TARE_ASSIGN(result.merges, header.Texts("tokenizer.ggml.merges"));
  TARE_ASSIGN(result.chat_template, header.Text("tokenizer.chat_template", ""));
  TARE_ASSIGN(const std::vector<double> kinds, header.Numbers("tokenizer.ggml.token_type"));
  for (size_t id = 0; id < std::min(kinds.size(), result.tokens.size()); ++id) {
    if (kinds[id] == kUnused) result.tokens[id].clear();
    if ((kinds[id] == kControl || kinds[id] == kUserDefined) && !result.tokens[id].empty()) {
      result.added.emplace_back(id, /*special=*/kinds[id] == kControl, /*normalized=*/false);
    }
  }

  const auto token = [&](const char* role) -> Result<int32_t> {
    TARE_ASSIGN(const uint32_t id, header.Count(Concat("tokenizer.ggml.", role, "_token_id"), UINT32_MAX));
    return id < result.tokens.size() ? static_cast<int32_t>(id) : -1;
  };
  const bool starts_by_default = result.splitter == schema::text::Splitter::Llama3;
  TARE_ASSIGN(const uint32_t starts, header.Count("tokenizer.ggml.add_bos_token", starts_by_default));
  if (starts != 0) {
    TARE_ASSIGN(result.start_token, token("bos"));
  }
  for (const char* role : {"eos", "eot", "eom"}) {
    TARE_ASSIGN(result.stop_tokens.emplace_back(), token(role));
  }
  std::erase(result.stop_tokens, -1);
  return result;
}

// A name that means nothing to Tare stays as it is, to be refused later.
std::string HubName(const std::string& name) {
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
  if (name == "rope_freqs.weight") return kRotaryDivisors;
  const size_t begin = name.starts_with("blk.") ? name.find('.', 4) + 1 : 0;
  const size_t end = name.find('.', begin);
  const auto part = kParts.find(std::string_view(name).substr(begin, end - begin));
  if (part == kParts.end() || end == std::string::npos) return name;
  return Concat(begin == 0 ? "" : "model.layers" + name.substr(3, begin - 3), part->second, name.substr(end));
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

// qkv_proj holds the rows of all query heads, then those of the keys, then those of the values.
Status UnfuseAttention(const Architecture& model, TensorTable& tensors) {
  TensorTable parted;
  for (const auto& [name, parts] : tensors) {
    const size_t at = name.find("qkv_proj.");
    if (at == std::string::npos) continue;
    const Tensor whole = name.ends_with(".bias") ? parts[0].AsColumn() : parts[0];
    const uint64_t heads = model.heads + uint64_t{2} * model.key_heads;
    if (parts.size() != 1 || model.heads == 0 || model.key_heads == 0 || whole.rows % heads != 0) {
      return BadModel("'", whole.name, "' does not hold ", heads, " heads");
    }
    uint64_t first = 0;
    for (const char* which : {"q", "k", "v"}) {
      const uint64_t rows = whole.rows / heads * (first == 0 ? model.heads : model.key_heads);
      parted[std::string(name).replace(at, 3, which)] = {whole.Rows(std::exchange(first, first + rows), rows)};
    }
  }
  std::erase_if(tensors, [](const auto& item) { return item.first.find("qkv_proj.") != std::string::npos; });
  tensors.merge(parted);
  return parted.empty() ? Status() : BadModel("'", parted.begin()->first, "' comes twice");
}

// The parts of a split file are NAME-00001-of-00003.gguf and so on.
std::string SplitSuffix(uint32_t index, uint32_t count) {
  std::array<char, 40> text{};
  std::snprintf(text.data(), text.size(), "-%05u-of-%05u.gguf", index + 1, count);
  return text.data();
}

Result<std::vector<std::string>> PartsOf(const std::string& path) {
  constexpr uint32_t kMostParts = 99999;
  TARE_ASSIGN(const SharedBytes file, hub::MapCheckpointFile(path));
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
    if (!checkpoint.tensors.try_emplace(HubName(tensor.name), 1, tensor).second)
      return BadModel("'", tensor.name, "' comes twice");
  }
  return {};
}

}  // namespace

Result<Checkpoint> ReadGgufCheckpoint(const std::filesystem::path& path) {
  Checkpoint checkpoint;
  TARE_ASSIGN(checkpoint.files, PartsOf(path));
  for (size_t i = 0; i < checkpoint.files.size(); ++i) {
    TARE_ASSIGN(const SharedBytes file, hub::MapCheckpointFile(checkpoint.files[i]));
    TARE_TRY(AddPart(file.bytes, i, checkpoint).In(checkpoint.files[i]));
  }
  TARE_TRY(ApplyTensorScales(checkpoint.tensors).In(path.string()));
  TARE_TRY(UnfuseAttention(checkpoint.architecture, checkpoint.tensors).In(path.string()));
  return checkpoint;
}

}  // namespace tare::tools
