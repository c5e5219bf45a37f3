// What llama.cpp's tokenizer keys mean.

#include "runtime/huggingface/split_patterns.h"
#include "runtime/import/gguf_settings.h"

namespace tare::importer {
namespace {

using hf::Vocabulary;

// Without tokens. Its start token is 0 if texts begin with one by default.
Result<Vocabulary> GgufSplitting(const GgufHeader& header) {
  TARE_ASSIGN(const std::string model, header.Text("tokenizer.ggml.model"));
  if (model == "gpt2") {
    TARE_ASSIGN(const std::string name, header.Text("tokenizer.ggml.pre", ""));
    TARE_ASSIGN(Vocabulary result, hf::NamedSplitting(name.empty() ? "default" : name));
    TARE_ASSIGN(result.merges, header.Texts("tokenizer.ggml.merges"));
    return result;
  }
  if (model != "llama") {
    return Unsupported("the tokenizer is '", model,
                       "'; Tare knows byte-level BPE ('gpt2') and SentencePiece's ('llama')");
  }
  Vocabulary result{.sentence_piece = Vocabulary::SentencePiece(), .start_token = 0};
  TARE_ASSIGN(const uint32_t adds_space, header.Count("tokenizer.ggml.add_space_prefix", 1));
  if (adds_space != 0) result.space_prefix = schema::text::SpacePrefix::Always;
  TARE_ASSIGN(result.scores, header.Numbers("tokenizer.ggml.scores"));
  if (result.scores.empty()) return BadModel("the tokenizer is 'llama', but 'tokenizer.ggml.scores' is missing");
  return result;
}

Status ReadTokenTypes(const GgufHeader& header, Vocabulary& vocabulary) {
  constexpr double kUnknown = 2, kControl = 3, kUserDefined = 4, kUnused = 5;
  TARE_ASSIGN(const std::vector<double> kinds, header.Numbers("tokenizer.ggml.token_type"));
  // The file cannot say that Phi-3's markers take the white space after them. llama.cpp goes by its name.
  TARE_ASSIGN(std::string name, header.Text("general.name", ""));
  std::ranges::transform(name, name.begin(), [](uint8_t byte) { return std::tolower(byte); });
  const bool is_phi3 = name.find("phi-3") != std::string::npos || name.find("phi3") != std::string::npos;
  for (size_t id = 0; id < std::min(kinds.size(), vocabulary.tokens.size()); ++id) {
    std::string& token = vocabulary.tokens[id];
    if (kinds[id] == kUnused) token.clear();
    if (token.empty() || (kinds[id] != kUnknown && kinds[id] != kControl && kinds[id] != kUserDefined)) continue;
    const bool strips = is_phi3 && token != "<unk>" && token != "<s>" && token != "<|endoftext|>";
    vocabulary.added.push_back(
        {.id = static_cast<int32_t>(id), .special = kinds[id] != kUserDefined, .strips_right = strips});
  }
  return {};
}

}  // namespace

Result<Vocabulary> GgufVocabulary(const GgufHeader& header) {
  TARE_ASSIGN(Vocabulary result, GgufSplitting(header));
  TARE_ASSIGN(result.tokens, header.Texts("tokenizer.ggml.tokens"));
  TARE_ASSIGN(result.chat_template, header.Text("tokenizer.chat_template", ""));
  TARE_ASSIGN(result.tool_template, header.Text("tokenizer.chat_template.tool_use", ""));
  TARE_TRY(ReadTokenTypes(header, result));

  // Gives the token's id, or -1, and tells the templates its spelling.
  const auto read_role = [&](const char* role, const char* variable, uint32_t piece_default) -> Result<int32_t> {
    const uint32_t fallback = result.sentence_piece ? piece_default : UINT32_MAX;
    TARE_ASSIGN(const uint32_t id, header.Count(Concat("tokenizer.ggml.", role, "_token_id"), fallback));
    if (id >= result.tokens.size()) return -1;
    const std::string token = result.tokens[id];
    if (variable != nullptr) result.named_tokens[variable] = token;
    // Some converters leave a marker among the ordinary tokens.
    const bool is_marker = token.size() > 2 && token.starts_with('<') && token.ends_with('>');
    const auto found = static_cast<int32_t>(id);
    if (is_marker && std::ranges::count(result.added, found, &Vocabulary::Added::id) == 0)
      result.Add(token, {.id = found, .special = true});
    return found;
  };
  TARE_ASSIGN(const int32_t unknown, read_role("unknown", "unk_token", 0));
  if (result.sentence_piece) result.unknown_token = unknown;
  TARE_ASSIGN(const int32_t start, read_role("bos", "bos_token", 1));
  TARE_ASSIGN(const uint32_t starts, header.Count("tokenizer.ggml.add_bos_token", result.start_token >= 0));
  result.start_token = starts != 0 ? start : -1;
  TARE_TRY(read_role("padding", "pad_token", UINT32_MAX).status());
  TARE_ASSIGN(result.stop_tokens.emplace_back(), read_role("eos", "eos_token", 2));
  for (const char* role : {"eot", "eom", "fim_pad", "fim_rep", "fim_sep"}) {
    TARE_ASSIGN(result.stop_tokens.emplace_back(), read_role(role, nullptr, UINT32_MAX));
  }
  return result;
}

}  // namespace tare::importer
