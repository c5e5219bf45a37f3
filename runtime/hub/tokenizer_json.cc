#include "runtime/hub/tokenizer_json.h"

#include "runtime/hub/json_fields.h"
#include "runtime/text/split_patterns.h"

namespace tare::hub {
namespace {

// Takes the tokens and the merges as the parser meets them. As a tree they would take ten times the memory.
class TableCollector {
 public:
  explicit TableCollector(Vocabulary& vocabulary) : vocabulary_(vocabulary) {}

  const Status& mistake() const { return mistake_; }

  // Returns whether the parser should keep the value.
  bool Visit(size_t depth, nlohmann::json::parse_event_t event, const nlohmann::json& parsed) {
    using Event = nlohmann::json::parse_event_t;
    if (event == Event::key && depth < keys_.size()) keys_[depth] = parsed.get<std::string>();
    if (depth < 3 || keys_[1] != "model" || (keys_[2] != "vocab" && keys_[2] != "merges")) return true;
    if (keys_[2] == "vocab") {
      if (event == Event::value) AddToken(depth, parsed);
    } else if (depth == 3 && event == Event::array_start) {
      vocabulary_.merges.emplace_back();
      return true;  // so that the pair's two strings are visited
    } else if (event == Event::value) {
      AddMerge(depth, parsed);
    }
    return false;
  }

 private:
  void AddToken(size_t depth, const nlohmann::json& id) {
    if (depth != 3 || !id.is_number_unsigned() || id.get<uint64_t>() >= kMaxTokens) {
      mistake_ = BadModel("'model.vocab' gives '", keys_[3], "' no id below ", kMaxTokens);
      return;
    }
    vocabulary_.tokens.resize(std::max(vocabulary_.tokens.size(), id.get<size_t>() + 1));
    vocabulary_.tokens[id.get<size_t>()] = keys_[3];
  }

  void AddMerge(size_t depth, const nlohmann::json& text) {
    std::vector<std::string>& merges = vocabulary_.merges;
    if (depth == 3) merges.emplace_back();
    if (!text.is_string() || merges.empty()) {
      mistake_ = BadModel("'model.merges' holds something other than strings or pairs of them");
      return;
    }
    if (!merges.back().empty()) merges.back() += ' ';
    merges.back() += text.get_ref<const std::string&>();
  }

  Vocabulary& vocabulary_;
  std::array<std::string, 4> keys_;  // the latest at each depth
  Status mistake_;
};

// A stage of the pipeline is one step, or a "Sequence" of them under `list`.
std::vector<Fields> StepsOf(const Fields& stage, const std::string& list) {
  return stage["type"].Text() == "Sequence" ? stage[list].List() : stage.List();
}

Result<schema::text::Splitter> SplitterOf(const Fields& pre_tokenizer) {
  using enum schema::text::Splitter;
  std::vector<std::string> steps;
  for (const Fields& step : StepsOf(pre_tokenizer, "pretokenizers")) {
    std::string name = step["type"].Text();
    if (name == "ByteLevel" && step["add_prefix_space"].Flag(false)) name += " with a prefix space";
    if (name == "ByteLevel" && !step["use_regex"].Flag(true)) name += " without a pattern";
    if (name == "Digits" && !step["individual_digits"].Flag(false)) name += " in runs";
    if (name == "Split" && step["behavior"].Text() == "Isolated" && !step["invert"].Flag(false)) {
      name = step["pattern"]["Regex"].Text("Split");
    }
    steps.push_back(name);
  }
  const std::string chain = Join(steps);
  const auto is_pattern = [&](std::string_view pattern) {
    return chain == Concat(pattern, ", ByteLevel without a pattern");
  };
  if (chain == "ByteLevel" || is_pattern(text::kGpt2Pattern)) return Gpt2;
  if (chain == "Digits, ByteLevel") return DigitsThenGpt2;
  if (is_pattern(text::kLlama3Pattern)) return Llama3;
  if (is_pattern(text::kQwen2Pattern)) return Qwen2;
  return Unsupported("the pre-tokenizer is [", chain, "]; Tare knows those of GPT-2, SmolLM, Llama 3 and Qwen");
}

Status CheckBpe(const Fields& model) {
  if (const std::string type = model["type"].Text("BPE"); type != "BPE") {
    return Unsupported("the tokenizer is '", type, "'; Tare knows only byte-level BPE");
  }
  if (model["byte_fallback"].Flag(false)) {
    return Unsupported("the tokenizer is SentencePiece BPE, with byte_fallback; Tare knows only byte-level BPE");
  }
  for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!model[key].Text().empty()) return Unsupported("the tokenizer has a ", key, ", which Tare lacks");
  }
  return {};
}

Status AddTokens(const Fields& added_tokens, Vocabulary& result) {
  for (const Fields& added : added_tokens.List()) {
    const std::string content = added["content"].Text();
    const size_t id = added["id"].Count(kMaxTokens, kMaxTokens - 1);
    if (content.empty() || id == kMaxTokens) return BadModel("an added token lacks its id or content");
    for (const char* option : {"lstrip", "rstrip", "single_word"}) {
      if (added[option].Flag(false))
        return Unsupported("the token ", content, " has ", option, " set, which Tare lacks");
    }
    result.tokens.resize(std::max(result.tokens.size(), id + 1));
    result.tokens[id] = content;
    const bool special = added["special"].Flag(false);
    result.added.emplace_back(id, special, added["normalized"].Flag(!special));
  }
  return {};
}

int32_t IdOf(const Vocabulary& vocabulary, const std::string& token) {
  const auto found = std::ranges::find(vocabulary.tokens, token);
  return token.empty() || found == vocabulary.tokens.end() ? -1
                                                           : static_cast<int32_t>(found - vocabulary.tokens.begin());
}

Status ReadPipeline(const Fields& root, Vocabulary& result) {
  TARE_TRY(CheckBpe(root["model"]));
  TARE_ASSIGN(result.splitter, SplitterOf(root["pre_tokenizer"]));
  for (const Fields& step : StepsOf(root["normalizer"], "normalizers")) {
    if (step["type"].Text() != "NFC")
      return Unsupported("the normalizer is '", step["type"].Text(), "'; Tare knows only NFC");
    result.nfc = true;
  }
  TARE_TRY(AddTokens(root["added_tokens"], result));
  result.whole_words = root["model"]["ignore_merges"].Flag(false);
  result.unknown_token = IdOf(result, root["model"]["unk_token"].Text());
  for (const Fields& step : StepsOf(root["post_processor"], "processors")) {
    const std::vector<Fields> pieces = step["single"].List();
    if (!pieces.empty()) result.start_token = IdOf(result, pieces[0]["SpecialToken"]["id"].Text());
  }
  return {};
}

}  // namespace

Result<Vocabulary> ParseTokenizerJson(Bytes text) {
  Vocabulary result;
  TableCollector collector(result);
  TARE_ASSIGN(const nlohmann::json json, ParseJsonObject(text, std::bind_front(&TableCollector::Visit, &collector)));
  Status mistake;
  const Status read = ReadPipeline(Fields(json, mistake), result);
  TARE_TRY(mistake);
  TARE_TRY(read);
  TARE_TRY(collector.mistake());
  return result;
}

}  // namespace tare::hub
