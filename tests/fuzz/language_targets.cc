// Checkpoints, through import and generation; tokenizers, through encoding.

#include "runtime/huggingface/tokenizer_json.h"
#include "runtime/import/import.h"
#include "runtime/text/chat.h"
#include "runtime/text/unicode.h"
#include "tare/tare.hpp"
#include "tare/text.h"
#include "tests/fuzz/targets.h"
#include "tools/tensors/files.h"

namespace tare::fuzz {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSample = "It's 2048 \xC3\xA9 e\xCC\x81 <|im_start|>\xF0\x9F\x98\x80\r\n  the end";

std::string_view TextIn(Bytes bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

std::string Seed(const std::string& path) { return *tools::ReadWholeFile(TARE_TESTS_DIR "/fuzz/corpus/" + path); }

bool ImportAndGenerate(const std::string& source, const std::string& output) {
  if (!importer::Import(source, output).ok()) {
    Require(!fs::exists(output) && !fs::exists(output + ".partial"), "a failed import leaves nothing");
    return false;
  }
  const Expected<Model> model = Model::Open(output);
  Require(static_cast<bool>(model), "an imported file opens");
  const Expected<Context> context = Context::Create({.threads = 1});
  tare_text* text = nullptr;
  tare_tokens prompt{};
  const tare_generate_options options{.struct_size = sizeof(options), .max_tokens = 2, .temperature = 1};
  const bool ran = tare_text_open(context->get(), model->get(), nullptr, &text) == TARE_OK &&
                   tare_text_encode(text, {"It's", 4}, TARE_ENCODE_START, &prompt) == TARE_OK &&
                   tare_text_generate(text, prompt, &options, nullptr) == TARE_OK;
  tare_text_close(text);
  return ran;
}

// A folder of seed files, in which `names` hold the input.
bool ImportFolderWith(Bytes input, std::initializer_list<const char*> names, const char* shard) {
  static const std::pair<const char*, std::string> kFiles[] = {{"config.json", Seed("config/moe.json")},
                                                               {"tokenizer.json", Seed("tokenizer_json/qwen2.json")},
                                                               {nullptr, Seed("safetensors/moe")}};
  const tools::ScratchFolder folder = *tools::ScratchFolder::Make();
  for (const auto& [name, contents] : kFiles)
    (void)tools::WriteWholeFile(folder / (name != nullptr ? name : shard), contents);
  for (const char* name : names) (void)tools::WriteWholeFile(folder / name, TextIn(input));
  return ImportAndGenerate(folder / "", folder / "out.tare");
}

Result<text::Tokenizer> TokenizerOf(Bytes json) {
  TARE_ASSIGN(const hf::Vocabulary vocabulary, hf::ParseTokenizerJson(json));
  TARE_ASSIGN(SharedBytes tables, vocabulary.Serialize(64));
  return text::Tokenizer::Open(ModelBytes::FromMemory("tokenizer", std::move(tables)));
}

std::string Spell(const text::Tokenizer& tokenizer, const std::vector<text::Token>& tokens) {
  text::CharacterStream characters;
  std::string spelled;
  for (const text::Token token : tokens) {
    const std::string piece = characters.Add(tokenizer.TokenBytes(token));
    Require(text::CheckUtf8(piece).ok(), "text streams in whole characters");
    spelled += piece;
  }
  return spelled + characters.Finish();
}

bool EncodeSample(const Result<text::Tokenizer>& tokenizer) {
  std::vector<text::Token> tokens;
  if (!tokenizer.ok() || !tokenizer->Append(kSample, text::Tokenizer::Special::kAsToken, tokens).ok()) return false;
  Spell(*tokenizer, tokens);
  const text::Message message{"user", kSample};
  return text::EncodeChat(*tokenizer, {&message, 1}).ok();
}

}  // namespace

bool FuzzGguf(Bytes input) {
  const tools::ScratchFolder folder = *tools::ScratchFolder::Make();
  const std::string path = folder / "model-00001-of-00001.gguf";
  return tools::WriteWholeFile(path, TextIn(input)).ok() && ImportAndGenerate(path, folder / "out.tare");
}

bool FuzzSafetensors(Bytes input) { return ImportFolderWith(input, {"model.safetensors"}, "model.safetensors"); }

// One object can hold the fields of all four files.
bool FuzzHfJson(Bytes input) {
  return ImportFolderWith(
      input, {"config.json", "generation_config.json", "tokenizer_config.json", "model.safetensors.index.json"}, "s");
}

bool FuzzTokenizerJson(Bytes input) { return EncodeSample(TokenizerOf(input)); }

bool FuzzStoredTokenizer(Bytes input) {
  return EncodeSample(text::Tokenizer::Open(ModelBytes::FromMemory("tokenizer", {input})));
}

bool FuzzText(Bytes input) {
  static const std::string kJson = Seed("tokenizer_json/qwen2.json");
  static const text::Tokenizer kTokenizer = *TokenizerOf(std::as_bytes(std::span(kJson)));
  text::CharacterStream characters;
  const std::string mended = characters.Add(TextIn(input));
  Require(text::CheckUtf8(mended).ok(), "any bytes stream as characters");
  std::vector<text::Token> tokens;
  if (!kTokenizer.Append(TextIn(input), text::Tokenizer::Special::kAsText, tokens).ok()) return false;
  Require(mended == TextIn(input) && Spell(kTokenizer, tokens) == *text::ToNfc(mended), "text survives being encoded");
  return true;
}

}  // namespace tare::fuzz
