// The functions of tare/text.h that open and run a model.

#include "backend/formats/flatbuffer.h"
#include "runtime/api/handles.h"
#include "runtime/huggingface/tokenizer_folder.h"
#include "runtime/platform.h"
#include "runtime/text/handles.h"

using namespace tare;
using namespace tare::api;
using namespace tare::text;

namespace {

Result<Tokenizer> OpenStoredTokenizer(const ModelFile& model) {
  Result<ModelBytes> stored = model.Metadata("tokenizer");
  if (stored.status().code() == Code::kUnsupported) {
    return Unsupported(
        "the model has no tokenizer; name a tokenizer.json or its folder with the option tokenizer_path "
        "(--tokenizer)");
  }
  TARE_TRY(stored.status());
  return Tokenizer::Open(*std::move(stored));
}

Result<Tokenizer> OpenTokenizerAt(const char* path) {
  if (*path == 0) return BadArgument("the tokenizer's path is empty");
  TARE_ASSIGN(const hf::Vocabulary vocabulary, hf::ReadTokenizer(path));
  TARE_ASSIGN(SharedBytes tables, vocabulary.Serialize(/*context_limit=*/0).In(path));
  return Tokenizer::Open(ModelBytes::FromMemory(path, std::move(tables))).In(path);
}

// For an imported model whose own tokenizer, which states the limit, is absent or unused.
Result<size_t> ReadAttentionCapacity(const ModelFile& model, const tare_session_options* options) {
  TARE_ASSIGN(const tare_session_options known, ReadStruct(options, "tare_session_options"));
  TARE_ASSIGN(const Graph graph, model.ReadMethod(known.method != nullptr ? known.method : ""));
  return std::min<size_t>(AttentionCapacity(graph).value_or(INT32_MAX), INT32_MAX);
}

// The tokenizer's and the model's own, as far as the model can give them.
std::vector<Token> ListStopTokens(const Tokenizer& tokenizer, const Decoder& decoder) {
  std::vector<Token> stops(decoder.stop_tokens().begin(), decoder.stop_tokens().end());
  for (const Token stop : OrEmpty(tokenizer.tables().stop_tokens())) {
    if (static_cast<size_t>(stop) < decoder.vocabulary() && std::ranges::count(stops, stop) == 0) stops.push_back(stop);
  }
  return stops;
}

// `overflow` is the error for a sequence past the context limit.
Result<std::unique_ptr<tare_text>> OpenText(tare_context* context, const tare_model* model,
                                            const tare_text_options& options, Code overflow) {
  TARE_TRY(Require(model, "the model"));
  auto text = std::make_unique<tare_text>();
  const char* path = options.tokenizer_path;
  TARE_ASSIGN(text->tokenizer, path != nullptr ? OpenTokenizerAt(path) : OpenStoredTokenizer(*model->file));
  const schema::text::Tokenizer& tables = text->tokenizer.tables();
  const auto imported_limit = [&]() -> Result<size_t> {
    if (path == nullptr) return tables.context_limit();
    return ReadAttentionCapacity(*model->file, options.session);
  };
  TARE_ASSIGN(text->decoder, Decoder::Open(context, model, options.session, imported_limit));
  Decoder& decoder = text->decoder;
  decoder.LimitContext(options.context_limit != 0 ? options.context_limit : SIZE_MAX, overflow);
  text->stop_tokens = ListStopTokens(text->tokenizer, decoder);
  text->info = {.vocabulary = decoder.vocabulary(),
                .context_limit = decoder.context_limit(),
                .start_token = tables.start_token(),
                .session = decoder.session(),
                .max_batch = decoder.max_batch(),
                .stop_tokens = {text->stop_tokens.data(), text->stop_tokens.size()}};
  return text;
}

tare_status CompileGrammar(tare_text* text, GrammarCompiler::Syntax syntax, tare_string source,
                           tare_grammar** grammar) {
  return GuardNew(grammar, [&]() -> Result<std::unique_ptr<tare_grammar>> {
    TARE_TRY(Require(text, "the language model"));
    TARE_ASSIGN(const std::string_view given, ReadString(source));
    if (text->grammar_compiler == nullptr) {
      TARE_ASSIGN(text->grammar_compiler,
                  GrammarCompiler::Make(text->tokenizer, text->info.vocabulary, text->stop_tokens));
    }
    const char* name = syntax == GrammarCompiler::Syntax::kJsonSchema ? "the JSON schema" : "the grammar";
    TARE_ASSIGN(std::unique_ptr<Grammar> compiled, text->grammar_compiler->Compile(syntax, given).In(name));
    return std::make_unique<tare_grammar>(tare_grammar{text->grammar_compiler, std::move(compiled)});
  });
}

}  // namespace

tare_status tare_text_open(tare_context* context, const tare_model* model, const tare_session_options* options,
                           tare_text** text) {
  return tare_text_open_with_tokenizer(context, model, nullptr, options, text);
}

tare_status tare_text_open_with_tokenizer(tare_context* context, const tare_model* model, const char* tokenizer_path,
                                          const tare_session_options* options, tare_text** text) {
  return GuardNew(text, [&] {
    return OpenText(context, model, {.session = options, .tokenizer_path = tokenizer_path}, Code::kUnsupported);
  });
}

tare_status tare_text_open_with_options(tare_context* context, const tare_model* model,
                                        const tare_text_options* options, tare_text** text) {
  return GuardNew(text, [&]() -> Result<std::unique_ptr<tare_text>> {
    TARE_ASSIGN(const tare_text_options known, ReadStruct(options, "tare_text_options"));
    return OpenText(context, model, known, Code::kContextFull);
  });
}

void tare_text_close(tare_text* text) { delete text; }

const tare_text_info* tare_text_describe(const tare_text* text) { return text != nullptr ? &text->info : nullptr; }

const tare_text_stats* tare_text_get_stats(tare_text* text) {
  if (text == nullptr) return nullptr;
  const size_t held = text->decoder.held_tokens();
  text->stats = {held, tare_session_state_bytes(text->info.session, held),
                 tare_session_state_bytes(text->info.session, text->info.context_limit)};
  return &text->stats;
}

tare_status tare_text_logits(tare_text* text, tare_tokens tokens, size_t rows, const float** logits) {
  return GuardResult(text, logits, [&]() -> Result<const float*> {
    TARE_ASSIGN(const auto listed, ReadTokens(tokens));
    text->decoder.BeginCall();
    TARE_ASSIGN(const std::span<const float> found, text->decoder.Logits(listed, rows));
    return found.data();
  });
}

tare_status tare_text_prefill(tare_text* text, tare_tokens tokens, tare_progress_callback progress, void* user) {
  return Guard([&]() -> Status {
    TARE_TRY(Require(text, "the language model"));
    TARE_ASSIGN(const auto listed, ReadTokens(tokens));
    text->decoder.BeginCall();
    return text->decoder
        .Logits(listed, 1, progress != nullptr ? Decoder::Progress(std::bind_front(progress, user)) : nullptr)
        .status();
  });
}

void tare_text_cancel(tare_text* text) {
  if (text != nullptr) text->decoder.Cancel();
}

void tare_text_reset(tare_text* text) {
  if (text == nullptr) return;
  // A state that failed to reset is reset again before it is used.
  Guard([&] { return text->decoder.Reset(); });
  platform::ReleaseFreeHeap();  // an imported model's keys and values were there, in small blocks
}

tare_status tare_text_save_state(tare_text* text, const char* path, tare_input note) {
  return Guard([&]() -> Status {
    TARE_TRY(Require(text, "the language model"));
    TARE_ASSIGN(const Bytes bytes, ReadArray(static_cast<const std::byte*>(note.data), note.size, "the note"));
    return text->decoder.SaveState(path, bytes);
  });
}

tare_status tare_text_restore_state(tare_text* text, const char* path, const tare_restored_state** result) {
  const tare_restored_state* unwanted = nullptr;
  return GuardResult(text, result != nullptr ? result : &unwanted, [&]() -> Result<const tare_restored_state*> {
    TARE_TRY(Require(path, "the path"));
    Bytes note;
    const Status restored = text->decoder.RestoreState(path, note);
    text->restore_failure = restored.message();
    text->restored = {text->decoder.held_tokens(),
                      restored.ok() ? nullptr : text->restore_failure.c_str(),
                      {note.data(), note.size()}};
    return &text->restored;
  });
}

tare_status tare_grammar_from_json_schema(tare_text* text, tare_string schema, tare_grammar** grammar) {
  return CompileGrammar(text, GrammarCompiler::Syntax::kJsonSchema, schema, grammar);
}

tare_status tare_grammar_from_gbnf(tare_text* text, tare_string rules, tare_grammar** grammar) {
  return CompileGrammar(text, GrammarCompiler::Syntax::kGbnf, rules, grammar);
}

void tare_grammar_close(tare_grammar* grammar) { delete grammar; }

tare_status tare_text_generate(tare_text* text, tare_tokens prompt, const tare_generate_options* options,
                               const tare_generation** result) {
  const tare_generation* unwanted = nullptr;
  return GuardResult(text, result != nullptr ? result : &unwanted, [&]() -> Result<const tare_generation*> {
    TARE_ASSIGN(const tare_generate_options known, ReadStruct(options, "tare_generate_options"));
    TARE_ASSIGN(const auto listed, ReadTokens(prompt));
    const tare_grammar* grammar = known.grammar;
    if (grammar != nullptr && (grammar->compiler.expired() || grammar->compiler.lock() != text->grammar_compiler)) {
      return BadArgument("the grammar was made for another tare_text");
    }
    text->reply.sequence = std::vector(listed.begin(), listed.end());  // the prompt may lie in the old one
    text->decoder.BeginCall();
    const Generator generator{text->decoder, text->tokenizer, text->stop_tokens};
    TARE_TRY(generator.Generate(known, grammar != nullptr ? grammar->compiled.get() : nullptr, text->reply));
    return &text->reply.summary;
  });
}
