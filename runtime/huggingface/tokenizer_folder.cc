#include "runtime/huggingface/tokenizer_folder.h"

#include "runtime/huggingface/files.h"
#include "runtime/huggingface/tokenizer_config.h"
#include "runtime/huggingface/tokenizer_json.h"

namespace tare::hf {
namespace {

using Path = std::filesystem::path;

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
    return Unsupported(source.string(),
                       " is in SentencePiece's own format; Tare needs the tokenizer.json that transformers saves");
  }
  TARE_ASSIGN(const SharedBytes file, MapCheckpointFile(source));
  TARE_ASSIGN(Vocabulary vocabulary, ParseTokenizerJson(file.bytes).In(source.string()));
  TARE_TRY(ReadTokenizerConfig(folder, vocabulary));
  return vocabulary;
}

}  // namespace tare::hf
