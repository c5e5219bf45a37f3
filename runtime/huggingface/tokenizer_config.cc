#include "runtime/huggingface/tokenizer_config.h"

#include <charconv>

#include "runtime/huggingface/files.h"
#include "runtime/huggingface/tokenizer_json.h"

namespace tare::hf {
namespace {

using Path = std::filesystem::path;

// In the order in which transformers gives ids to new ones.
constexpr const char* kTokenRoles[] = {"bos_token", "eos_token", "unk_token", "sep_token",
                                       "pad_token", "cls_token", "mask_token"};
// Finding each takes a pass over the vocabulary.
constexpr size_t kMaxNamedTokens = 10'000;

// The roles that transformers' classes fill if the files do not.
struct ClassDefaults {
  std::string_view class_name;
  const char *start, *end;
};
constexpr ClassDefaults kClassDefaults[] = {{"LlamaTokenizer", "<s>", "</s>"},
                                            {"GemmaTokenizer", "<bos>", "<eos>"},
                                            {"GPT2Tokenizer", "<|endoftext|>", "<|endoftext|>"},
                                            {"Qwen2Tokenizer", "", "<|endoftext|>"}};

// A token is its text, or an object that holds it.
std::string ContentOf(const Fields& token) { return token.json().is_object() ? token["content"].Text() : token.Text(); }

class ConfigReader {
 public:
  ConfigReader(const Path& folder, Vocabulary& vocabulary) : folder_(folder), vocabulary_(vocabulary) {}

  Status Read() && {
    TARE_TRY(IfListed("tokenizer_config.json", &ConfigReader::ReadMainFile));
    if (!lists_added_tokens_) {  // as older versions of transformers saved them
      TARE_TRY(IfListed("added_tokens.json", &ConfigReader::ReadAddedTokenIds));
      TARE_TRY(IfListed("special_tokens_map.json", &ConfigReader::ReadRoles));
    }
    TARE_TRY(AddNamedTokens());
    TARE_TRY(ReadTemplateFile("chat_template.jinja", vocabulary_.chat_template));
    TARE_TRY(ReadTemplateFile("additional_chat_templates/tool_use.jinja", vocabulary_.tool_template));
    if (vocabulary_.chat_template.empty()) TARE_TRY(IfListed("chat_template.json", &ConfigReader::ReadTemplates));
    TARE_TRY(IfListed("config.json", &ConfigReader::ReadStopIds));
    return IfListed("generation_config.json", &ConfigReader::ReadStopIds);
  }

 private:
  Status IfListed(const char* name, Status (ConfigReader::*read)(const Fields&)) {
    return IsListed(folder_ / name) ? WithJsonFile(folder_ / name, std::bind_front(read, this)) : Status();
  }

  Status ReadMainFile(const Fields& root) {
    const Fields added = root["added_tokens_decoder"];
    lists_added_tokens_ = added.present();
    for (const std::string& key : added.Keys()) {
      size_t id = kMaxTokens;
      std::from_chars(key.data(), key.data() + key.size(), id);
      // Where the files disagree about an id, tokenizer.json is right.
      if (IsFreeFor(id, added[key]["content"].Text())) TARE_TRY(ReadAddedToken(added[key], id, vocabulary_));
    }
    ReadClass(root);
    TARE_TRY(ReadRoles(root));
    return ReadTemplates(root);
  }

  bool IsFreeFor(size_t id, const std::string& token) const {
    return id >= vocabulary_.tokens.size() || vocabulary_.tokens[id].empty() || vocabulary_.tokens[id] == token;
  }

  void ReadClass(const Fields& root) {
    using enum schema::text::SpacePrefix;
    const std::string name = root["tokenizer_class"].Text();
    for (const auto& [class_name, start, end] : kClassDefaults) {
      if (!name.starts_with(class_name)) continue;
      if (vocabulary_.Find(start) >= 0) vocabulary_.named_tokens["bos_token"] = start;
      if (vocabulary_.Find(end) >= 0) vocabulary_.named_tokens["eos_token"] = end;
    }
    // This class takes only the tokens and merges from tokenizer.json.
    if (!name.starts_with("LlamaTokenizer") || !vocabulary_.sentence_piece) return;
    vocabulary_.sentence_piece = Vocabulary::SentencePiece{.normalizes_spaces = false};
    vocabulary_.split_steps.clear();
    vocabulary_.space_prefix = root["legacy"].Flag(false) ? UnlessSpaced : FirstUnspaced;
    if (!root["add_prefix_space"].Flag(true)) vocabulary_.space_prefix = Never;
  }

  Status ReadAddedTokenIds(const Fields& root) {
    for (const std::string& token : root.Keys()) {
      const size_t id = root[token].Count(0, kMaxTokens - 1);
      const bool is_new = !token.empty() && IsFreeFor(id, "");
      if (is_new) vocabulary_.Add(token, {.id = static_cast<int32_t>(id), .normalized = true});
    }
    return {};
  }

  Status ReadRoles(const Fields& root) {
    for (const std::string& key : root.Keys()) {
      const nlohmann::json& value = root[key].json();
      if (!key.ends_with("_token") || !(value.is_string() || value.is_object() || value.is_null())) continue;
      vocabulary_.named_tokens[key] = ContentOf(root[key]);
    }
    for (const char* key : {"additional_special_tokens", "extra_special_tokens"}) {
      if (root[key].json().is_object()) {
        for (const std::string& name : root[key].Keys()) vocabulary_.named_tokens[name] = ContentOf(root[key][name]);
      } else {
        for (const Fields& token : root[key].List()) unnamed_.push_back(ContentOf(token));
      }
    }
    std::erase_if(vocabulary_.named_tokens, [](const auto& named) { return named.second.empty(); });
    return {};
  }

  // Each becomes a special token, with a new id if it has none.
  Status AddNamedTokens() {
    const std::map<std::string, std::string>& named = vocabulary_.named_tokens;
    std::vector<std::string> tokens;
    for (const char* role : kTokenRoles) {
      if (named.contains(role)) tokens.push_back(named.at(role));
    }
    for (const auto& [name, token] : named) tokens.push_back(token);
    tokens.insert(tokens.end(), unnamed_.begin(), unnamed_.end());
    if (tokens.size() > kMaxNamedTokens) return Unsupported("over ", kMaxNamedTokens, " tokens are named as special");
    for (const std::string& token : tokens) {
      const auto spells_it = [&](const Vocabulary::Added& added) { return vocabulary_.tokens[added.id] == token; };
      if (token.empty() || std::ranges::any_of(vocabulary_.added, spells_it)) continue;
      const int32_t id = vocabulary_.Find(token);
      vocabulary_.Add(token, {.id = id >= 0 ? id : static_cast<int32_t>(vocabulary_.tokens.size()), .special = true});
    }
    if (named.contains("eos_token")) vocabulary_.stop_tokens.push_back(vocabulary_.Find(named.at("eos_token")));
    return {};
  }

  Status ReadTemplates(const Fields& root) {
    for (const Fields& entry : root["chat_template"].List()) {
      if (!entry.json().is_object()) {
        vocabulary_.chat_template = entry.Text();
      } else if (const std::string name = entry["name"].Text(); name == "default" || name == "tool_use") {
        (name == "default" ? vocabulary_.chat_template : vocabulary_.tool_template) = entry["template"].Text();
      }
    }
    return {};
  }

  Status ReadTemplateFile(const char* name, std::string& chat_template) const {
    if (!IsListed(folder_ / name)) return {};
    TARE_ASSIGN(const SharedBytes file, MapCheckpointFile(folder_ / name));
    chat_template.assign(reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size());
    return {};
  }

  Status ReadStopIds(const Fields& config) {
    for (const Fields& ids : {config["eos_token_id"], config["text_config"]["eos_token_id"]}) {
      for (const Fields& id : ids.List()) {
        if (id.Number(-1) >= 0) vocabulary_.stop_tokens.push_back(static_cast<int32_t>(id.Count(0)));
      }
    }
    return {};
  }

  const Path& folder_;
  Vocabulary& vocabulary_;
  bool lists_added_tokens_ = false;
  std::vector<std::string> unnamed_;  // special tokens that have no role
};

}  // namespace

Status ReadTokenizerConfig(const Path& folder, Vocabulary& vocabulary) {
  return ConfigReader(folder, vocabulary).Read();
}

}  // namespace tare::hf
