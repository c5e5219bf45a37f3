#include "runtime/hub/tokenizer_folder.h"

#include "runtime/hub/files.h"
#include "runtime/hub/tokenizer_json.h"

namespace tare::hub {
namespace {

using Path = std::filesystem::path;

Status AddStopTokens(const Fields& config, Vocabulary& vocabulary) {
  for (const Fields& id : config["eos_token_id"].List()) {
    if (id.Number(-1) >= 0) vocabulary.stop_tokens.push_back(static_cast<int32_t>(id.Count(0)));
  }
  return {};
}

Status ReadChatTemplate(const Path& folder, Vocabulary& vocabulary) {
  if (const Path path = folder / "chat_template.jinja"; IsListed(path)) {
    TARE_ASSIGN(const SharedBytes file, MapCheckpointFile(path));
    vocabulary.chat_template.assign(reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size());
    std::erase(vocabulary.chat_template, '\r');
    return {};
  }
  const Path path = folder / "tokenizer_config.json";
  return !IsListed(path) ? Status() : WithJsonFile(path, [&](const Fields& root) {
    for (const Fields& entry : root["chat_template"].List()) {
      if (!entry.json().is_object()) {
        vocabulary.chat_template = entry.Text();
      } else if (entry["name"].Text() == "default") {
        vocabulary.chat_template = entry["template"].Text();
      }
    }
    return Status();
  });
}

Path FindTokenizerFile(const Path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(path, ignored)) return path;
  const Path json = path / "tokenizer.json", sentence_piece = path / "tokenizer.model";
  return !IsListed(json) && IsListed(sentence_piece) ? sentence_piece : json;
}

}  // namespace

bool HasTokenizer(const Path& folder) {
  const auto has = [&](const char* name) { return IsListed(folder / name); };
  return has("tokenizer.json") || has("tokenizer.model") || has("tokenizer_config.json") || has("vocab.json");
}

Result<Vocabulary> ReadTokenizer(const Path& path) {
  const Path source = FindTokenizerFile(path), folder = source.parent_path();
  if (source.extension() == ".model" && IsListed(source)) {
    return Unsupported(source.string(), " is a SentencePiece tokenizer; Tare needs byte-level BPE in tokenizer.json");
  }
  TARE_ASSIGN(const SharedBytes file, MapCheckpointFile(source));
  TARE_ASSIGN(Vocabulary vocabulary, ParseTokenizerJson(file.bytes).In(source.string()));
  TARE_TRY(ReadChatTemplate(folder, vocabulary));
  for (const char* name : {"config.json", "generation_config.json"}) {
    if (!IsListed(folder / name)) continue;
    TARE_TRY(WithJsonFile(folder / name, [&](const Fields& config) { return AddStopTokens(config, vocabulary); }));
  }
  return vocabulary;
}

}  // namespace tare::hub
