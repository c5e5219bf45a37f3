// The functions of tare/text.h.

#include "runtime/api/boundary.h"
#include "runtime/api/handles.h"
#include "runtime/hub/tokenizer_folder.h"
#include "runtime/platform.h"
#include "runtime/text/chat.h"
#include "runtime/text/generate.h"
#include "runtime/text/unicode.h"

using namespace tare;
using namespace tare::api;
using namespace tare::text;

struct tare_text {  // NOLINT(readability-identifier-naming)
  Tokenizer tokenizer;
  Decoder decoder;
  tare_text_info info;

  // What callers hold pointers into.
  std::vector<Token> encoded;
  std::string decoded;
  std::vector<Token> sequence;
  tare_generation generation;
};

namespace {

Result<std::string_view> ReadString(const tare_string& string) {
  TARE_ASSIGN(const auto bytes, ReadArray(string.data, string.size, "the string"));
  TARE_TRY(CheckUtf8({bytes.data(), bytes.size()}));
  return std::string_view(bytes.data(), bytes.size());
}

Result<std::span<const Token>> ReadTokens(const tare_tokens& tokens) {
  return ReadArray(tokens.ids, tokens.count, "the list of tokens");
}

Result<Tokenizer> OpenStoredTokenizer(const ModelFile& model) {
  Result<ModelBytes> stored = model.Metadata("tokenizer");
  if (stored.status().code() == Code::kUnsupported) {
    return Unsupported(
        "the model has no tokenizer; name a tokenizer.json or its folder, with --tokenizer or "
        "tare_text_open_with_tokenizer");
  }
  TARE_TRY(stored.status());
  return Tokenizer::Open(*std::move(stored));
}

Result<Tokenizer> OpenTokenizerAt(const char* path) {
  if (*path == 0) return BadArgument("the tokenizer's path is empty");
  TARE_ASSIGN(const hub::Vocabulary vocabulary, hub::ReadTokenizer(path));
  TARE_ASSIGN(SharedBytes tables, vocabulary.Serialize(/*context_limit=*/0).In(path));
  return Tokenizer::Open(ModelBytes::FromMemory(path, std::move(tables))).In(path);
}

// For an imported model whose own tokenizer, which states the limit, is absent or unused.
Result<size_t> ReadAttentionCapacity(const ModelFile& model, const tare_session_options* options) {
  TARE_ASSIGN(const tare_session_options known, ReadStruct(options, "tare_session_options"));
  TARE_ASSIGN(const Graph graph, model.ReadMethod(known.method != nullptr ? known.method : ""));
  size_t capacity = INT32_MAX;
  for (const Node& node : graph.nodes) {
    if (node.op == Op::kCachedAttention) capacity = std::min<size_t>(capacity, node.get<Heads>().capacity);
  }
  return capacity;
}

// Runs `work`, and stores what it gives in `*result`.
template <typename Given, typename Work>
tare_status Give(const tare_text* text, Given* result, const Work& work) {
  return Guard([&]() -> Status {
    TARE_TRY(Require(text, "the language model"));
    TARE_TRY(Require(result, "the place for the result"));
    *result = {};
    TARE_ASSIGN(*result, work());
    return {};
  });
}

}  // namespace

tare_status tare_text_open(tare_context* context, const tare_model* model, const tare_session_options* options,
                           tare_text** text) {
  return tare_text_open_with_tokenizer(context, model, nullptr, options, text);
}

tare_status tare_text_open_with_tokenizer(tare_context* context, const tare_model* model, const char* tokenizer_path,
                                          const tare_session_options* options, tare_text** text) {
  return GuardNew(text, [&]() -> Result<std::unique_ptr<tare_text>> {
    TARE_TRY(Require(model, "the model"));
    auto opened = std::make_unique<tare_text>();
    TARE_ASSIGN(opened->tokenizer,
                tokenizer_path != nullptr ? OpenTokenizerAt(tokenizer_path) : OpenStoredTokenizer(*model->file));
    const schema::text::Tokenizer& tables = opened->tokenizer.tables();
    const auto imported_limit = [&]() -> Result<size_t> {
      if (tokenizer_path == nullptr) return tables.context_limit();
      return ReadAttentionCapacity(*model->file, options);
    };
    TARE_ASSIGN(opened->decoder, Decoder::Open(context, model, options, imported_limit));
    opened->info = {.vocabulary = opened->decoder.vocabulary(),
                    .context_limit = opened->decoder.context_limit(),
                    .start_token = tables.start_token(),
                    .session = opened->decoder.session(),
                    .max_batch = opened->decoder.max_batch()};
    return opened;
  });
}

void tare_text_close(tare_text* text) { delete text; }

const tare_text_info* tare_text_describe(const tare_text* text) { return text != nullptr ? &text->info : nullptr; }

tare_status tare_text_encode(tare_text* text, tare_string string, unsigned flags, tare_tokens* tokens) {
  return Give(text, tokens, [&]() -> Result<tare_tokens> {
    if ((flags & ~(TARE_ENCODE_START | TARE_ENCODE_SPECIAL)) != 0) return BadArgument("there are no flags ", flags);
    TARE_ASSIGN(const std::string_view given, ReadString(string));
    const auto special =
        (flags & TARE_ENCODE_SPECIAL) != 0 ? Tokenizer::Special::kAsToken : Tokenizer::Special::kAsText;
    text->encoded.clear();
    if ((flags & TARE_ENCODE_START) != 0 && text->info.start_token >= 0)
      text->encoded.push_back(text->info.start_token);
    TARE_TRY(text->tokenizer.Append(given, special, text->encoded));
    return tare_tokens{text->encoded.data(), text->encoded.size()};
  });
}

tare_status tare_text_encode_chat(tare_text* text, const tare_message* messages, size_t count, tare_tokens* tokens) {
  return Give(text, tokens, [&]() -> Result<tare_tokens> {
    TARE_ASSIGN(const auto listed, ReadArray(messages, count, "the list of messages"));
    std::vector<Message> chat;
    for (const tare_message& message : listed) {
      TARE_TRY(Require(message.role, "a message's role"));
      TARE_ASSIGN(const std::string_view content, ReadString(message.content));
      chat.push_back({message.role, content});
    }
    TARE_ASSIGN(text->encoded, EncodeChat(text->tokenizer, chat));
    return tare_tokens{text->encoded.data(), text->encoded.size()};
  });
}

tare_status tare_text_decode(tare_text* text, tare_tokens tokens, tare_string* string) {
  return Give(text, string, [&]() -> Result<tare_string> {
    TARE_ASSIGN(const auto listed, ReadTokens(tokens));
    const size_t known = std::max<size_t>(text->info.vocabulary, text->tokenizer.tables().ends()->size());
    CharacterStream characters;
    text->decoded.clear();
    for (const Token token : listed) {
      if (static_cast<size_t>(token) >= known) return BadArgument("the model has no token ", token);
      text->decoded += characters.Add(text->tokenizer.Spelling(token));
    }
    text->decoded += characters.Finish();
    return tare_string{text->decoded.data(), text->decoded.size()};
  });
}

tare_status tare_text_logits(tare_text* text, tare_tokens tokens, size_t rows, const float** logits) {
  return Give(text, logits, [&]() -> Result<const float*> {
    TARE_ASSIGN(const auto listed, ReadTokens(tokens));
    TARE_ASSIGN(const std::span<const float> found, text->decoder.Logits(listed, rows));
    return found.data();
  });
}

void tare_text_reset(tare_text* text) {
  if (text == nullptr) return;
  // A state that failed to reset is reset again before it is used.
  Guard([&] { return text->decoder.Reset(); });
  platform::ReleaseFreeHeap();  // an imported model's keys and values were there, in small blocks
}

tare_status tare_text_generate(tare_text* text, tare_tokens prompt, const tare_generate_options* options,
                               const tare_generation** result) {
  const tare_generation* unwanted = nullptr;
  return Give(text, result != nullptr ? result : &unwanted, [&]() -> Result<const tare_generation*> {
    TARE_ASSIGN(const tare_generate_options known, ReadStruct(options, "tare_generate_options"));
    TARE_ASSIGN(const auto listed, ReadTokens(prompt));
    text->sequence = std::vector(listed.begin(), listed.end());  // the prompt may lie in the old one
    TARE_ASSIGN(text->generation, Generate(text->decoder, text->tokenizer, known, text->sequence));
    return &text->generation;
  });
}
