#include "runtime/huggingface/tokenizer_json.h"

#include <cctype>

#include "runtime/huggingface/split_patterns.h"

namespace tare::hf {
namespace {

// Takes the tokens and the merges as the parser meets them. As a tree they would take ten times the memory.
class TableCollector {
 public:
  explicit TableCollector(Vocabulary& vocabulary) : vocabulary_(vocabulary) {}

  const Status& first_error() const { return first_error_; }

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
      first_error_ = BadModel("'model.vocab' gives '", keys_[3], "' no id below ", kMaxTokens);
      return;
    }
    vocabulary_.tokens.resize(std::max(vocabulary_.tokens.size(), id.get<size_t>() + 1));
    vocabulary_.tokens[id.get<size_t>()] = keys_[3];
  }

  void AddMerge(size_t depth, const nlohmann::json& text) {
    std::vector<std::string>& merges = vocabulary_.merges;
    if (depth == 3) merges.emplace_back();
    if (!text.is_string() || merges.empty()) {
      first_error_ = BadModel("'model.merges' holds something other than strings or pairs of them");
      return;
    }
    if (!merges.back().empty()) merges.back() += ' ';
    merges.back() += text.get_ref<const std::string&>();
  }

  Vocabulary& vocabulary_;
  std::array<std::string, 4> keys_;  // the latest at each depth
  Status first_error_;
};

// A stage of the pipeline is one step, or a "Sequence" of them under `list`.
std::vector<Fields> StepsOf(const Fields& stage, const std::string& list) {
  return stage["type"].Text() == "Sequence" ? stage[list].List() : stage.List();
}

using schema::text::SpacePrefix;
using schema::text::SplitBehavior;

Status ReadNormalizer(const Fields& step, Vocabulary& result) {
  const std::string type = step["type"].Text();
  if (type == "NFC") {
    result.nfc = true;
  } else if (type == "Prepend" && step["prepend"].Text() == kSpaceMark) {
    result.space_prefix = SpacePrefix::Always;
  } else if (type == "Replace" && step["pattern"]["String"].Text() == " " && step["content"].Text() == kSpaceMark) {
    result.sentence_piece = Vocabulary::SentencePiece();
  } else {
    return Unsupported("the normalizer is '", type, "'; Tare knows NFC, and SentencePiece's handling of spaces");
  }
  return {};
}

Status ReadSplit(const Fields& step, Vocabulary& result) {
  const std::string behavior = step["behavior"].Text();
  const auto& behaviors = schema::text::EnumValuesSplitBehavior();
  const auto* known = std::ranges::find(behaviors, behavior, schema::text::EnumNameSplitBehavior);
  if (known == std::end(behaviors)) return Unsupported("the pre-tokenizer has the behavior '", behavior, "'");
  std::string pattern = step["pattern"]["Regex"].Text();
  for (const char byte : step["pattern"]["String"].Text()) {
    pattern += std::ispunct(static_cast<uint8_t>(byte)) != 0 ? std::string{'\\', byte} : std::string{byte};
  }
  return AddSplitStep({pattern, *known, step["invert"].Flag(false)}, result);
}

Status ReadMetaspace(const Fields& step, Vocabulary& result) {
  if (!result.sentence_piece) result.sentence_piece = Vocabulary::SentencePiece{.normalizes_spaces = false};
  const std::string scheme = step["prepend_scheme"].Text(step["add_prefix_space"].Flag(true) ? "always" : "never");
  if (scheme != "never" && result.space_prefix == SpacePrefix::Never) {
    result.space_prefix = scheme == "first" ? SpacePrefix::FirstUnspaced : SpacePrefix::UnlessSpaced;
  }
  return step["split"].Flag(true) ? AddSplitStep({std::string(kSpaceMark), SplitBehavior::MergedWithNext}, result)
                                  : Status();
}

Status ReadPreTokenizer(const Fields& stage, Vocabulary& result) {
  const std::vector<Fields> steps = StepsOf(stage, "pretokenizers");
  bool is_byte_level = false;
  for (const Fields& step : steps) {
    const std::string type = step["type"].Text();
    const bool is_first = &step == steps.data(),
               adds_space = type == "ByteLevel" && step["add_prefix_space"].Flag(false);
    if (is_byte_level) return Unsupported("the pre-tokenizer has '", type, "' after ByteLevel");
    if (type == "Split") {
      TARE_TRY(ReadSplit(step, result));
    } else if (type == "Digits") {
      TARE_TRY(AddSplitStep({step["individual_digits"].Flag(false) ? "\\p{N}" : "\\p{N}+"}, result));
    } else if (type == "Metaspace" && is_first && step["replacement"].Text() == kSpaceMark) {
      TARE_TRY(ReadMetaspace(step, result));
    } else if (type == "ByteLevel" && (is_first || !adds_space)) {
      is_byte_level = true;
      if (adds_space) result.space_prefix = SpacePrefix::UnlessSpaced;
      if (step["use_regex"].Flag(true)) TARE_TRY(AddSplitStep({std::string(kGpt2Pattern)}, result));
    } else {
      return Unsupported("the pre-tokenizer has the step '", type, "', which Tare lacks in that form");
    }
  }
  const bool mixes = is_byte_level && result.space_prefix == SpacePrefix::Always;
  if (is_byte_level != result.sentence_piece.has_value() && !mixes) return {};
  return Unsupported("the pre-tokenizer is neither byte-level nor SentencePiece's");
}

Status ReadModel(const Fields& model, Vocabulary& result) {
  for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!model[key].Text().empty()) return Unsupported("the tokenizer has a ", key, ", which Tare lacks");
  }
  result.whole_words = model["ignore_merges"].Flag(false);
  result.unknown_token = result.Find(model["unk_token"].Text());
  if (!result.sentence_piece) return {};
  result.sentence_piece->byte_fallback = model["byte_fallback"].Flag(false);
  result.sentence_piece->fuses_unknown = model["fuse_unk"].Flag(false);
  return result.whole_words ? Unsupported("the tokenizer has ignore_merges, which Tare knows only at byte level")
                            : Status();
}

Status ReadPipeline(const Fields& root, Vocabulary& result) {
  if (const std::string type = root["model"]["type"].Text("BPE"); type != "BPE") {
    return Unsupported("the tokenizer is '", type, "'; Tare knows only BPE");
  }
  for (const Fields& step : StepsOf(root["normalizer"], "normalizers")) TARE_TRY(ReadNormalizer(step, result));
  TARE_TRY(ReadPreTokenizer(root["pre_tokenizer"], result));
  for (const Fields& added : root["added_tokens"].List()) {
    TARE_TRY(ReadAddedToken(added, added["id"].Count(kMaxTokens, kMaxTokens - 1), result));
  }
  TARE_TRY(ReadModel(root["model"], result));
  for (const Fields& step : StepsOf(root["post_processor"], "processors")) {
    const std::vector<Fields> pieces = step["single"].List();
    if (!pieces.empty()) result.start_token = result.Find(pieces[0]["SpecialToken"]["id"].Text());
  }
  return {};
}

}  // namespace

Status ReadAddedToken(const Fields& added, size_t id, Vocabulary& vocabulary) {
  const std::string content = added["content"].Text();
  if (content.empty() || id >= kMaxTokens) return BadModel("an added token lacks its id or content");
  if (added["single_word"].Flag(false))
    return Unsupported("the token ", content, " has single_word set, which Tare lacks");
  const bool special = added["special"].Flag(false);
  vocabulary.Add(content, {static_cast<int32_t>(id), special, added["normalized"].Flag(!special),
                           added["lstrip"].Flag(false), added["rstrip"].Flag(false)});
  return {};
}

Result<Vocabulary> ParseTokenizerJson(Bytes text) {
  Vocabulary result;
  TableCollector collector(result);
  TARE_ASSIGN(const nlohmann::json json, ParseJsonObject(text, std::bind_front(&TableCollector::Visit, &collector)));
  Status first_error;
  const Status read = ReadPipeline(Fields(json, first_error), result);
  TARE_TRY(first_error);
  TARE_TRY(read);
  TARE_TRY(collector.first_error());
  return result;
}

}  // namespace tare::hf
