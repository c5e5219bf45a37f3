#include "runtime/text/grammar.h"

#include <xgrammar/xgrammar.h>

#include <stdexcept>

#include "runtime/text/json_schema.h"
#include "runtime/text/sampler.h"
#include "runtime/text/unicode.h"

// XGrammar is built to leave these two to its user. It warns where it ignores a part of a schema, and output could
// then be invalid, so the first warning while compiling is kept to be reported.
namespace xgrammar {

thread_local std::string* first_warning = nullptr;

[[noreturn]] void LogFatalImpl(const std::string& /*file*/, int /*line*/, const std::string& message) {
  throw std::runtime_error(message);
}

void LogMessageImpl(const std::string& /*file*/, int /*line*/, int /*level*/, const std::string& message) {
  if (first_warning != nullptr && first_warning->empty()) *first_warning = message;
}

}  // namespace xgrammar

namespace tare::text {
namespace {

constexpr size_t kMaxGrammarBytes = 1 << 20;
constexpr size_t kMaskBits = 32;

class XGrammarMatcher final : public GrammarMatcher {
 public:
  XGrammarMatcher(const xgrammar::CompiledGrammar& grammar, std::optional<PortableJson> json)
      : vocabulary_(grammar.GetTokenizerInfo()), matcher_(grammar), json_(json) {}

  bool Accept(Token token) override {
    const std::string& bytes = vocabulary_.GetDecodedVocab()[token];
    // XGrammar takes overlong forms and surrogates for characters.
    CharacterStream characters = characters_;
    characters.Add(bytes);
    std::optional<PortableJson> json = json_;
    if (bytes.empty() || characters.has_replaced() || (json && !json->Add(bytes))) return false;
    if (!matcher_.AcceptToken(token)) return false;
    characters_ = std::move(characters);
    json_ = json;
    return true;
  }

  bool CanEnd() const override { return matcher_.IsCompleted(); }

  void Ban(std::span<float> logits) override {
    FillMask();
    for (size_t first = 0; first < logits.size(); first += kMaskBits) {
      const uint32_t allowed = mask_[first / kMaskBits];
      const std::span<float> some = logits.subspan(first, std::min(kMaskBits, logits.size() - first));
      if (allowed == 0) std::ranges::fill(some, kBannedLogit);
      for (size_t i = 0; allowed != 0 && allowed != UINT32_MAX && i < some.size(); ++i) {
        if ((allowed >> i & 1) == 0) some[i] = kBannedLogit;
      }
    }
  }

  bool CanGoOn() override {
    FillMask();
    return std::ranges::any_of(mask_, [](uint32_t allowed) { return allowed != 0; });
  }

 private:
  // Without the last id, which is the stop token that XGrammar was given.
  void FillMask() {
    const size_t tokens = vocabulary_.GetVocabSize() - 1;
    int64_t words = xgrammar::GetBitmaskSize(vocabulary_.GetVocabSize());
    mask_.resize(words);
    DLTensor tensor{
        .data = mask_.data(), .device = {kDLCPU, 0}, .ndim = 1, .dtype = xgrammar::GetBitmaskDLType(), .shape = &words};
    matcher_.FillNextTokenBitmask(&tensor);
    mask_.back() &= (uint32_t{1} << tokens % kMaskBits) - 1;
  }

  const xgrammar::TokenizerInfo vocabulary_;
  xgrammar::GrammarMatcher matcher_;
  std::optional<PortableJson> json_;
  std::vector<uint32_t> mask_;
  CharacterStream characters_;
};

class CompiledGrammar final : public Grammar {
 public:
  CompiledGrammar(xgrammar::CompiledGrammar grammar, std::optional<PortableJson> json)
      : grammar_(std::move(grammar)), json_(json) {}
  std::unique_ptr<GrammarMatcher> Begin() const override { return std::make_unique<XGrammarMatcher>(grammar_, json_); }

 private:
  xgrammar::CompiledGrammar grammar_;
  std::optional<PortableJson> json_;  // as it starts
};

class XGrammarCompiler final : public GrammarCompiler {
 public:
  // Masks are made when they are first needed, and most never are.
  explicit XGrammarCompiler(const xgrammar::TokenizerInfo& vocabulary)
      : compiler_(vocabulary, /*max_threads=*/1, /*cache_enabled=*/false, /*max_memory_bytes=*/-1,
                  /*enable_dynamic_compilation=*/true) {}

  Result<std::unique_ptr<Grammar>> Compile(Syntax syntax, std::string_view source) override {
    if (source.size() > kMaxGrammarBytes) return Unsupported("it is longer than ", kMaxGrammarBytes, " bytes");
    const bool is_json = syntax == Syntax::kJsonSchema;
    TARE_ASSIGN(const std::string text, is_json ? EnforceableSchema(source) : std::string(source));
    std::string warning;
    const auto forget = [](std::string* /*kept*/) { xgrammar::first_warning = nullptr; };
    const std::unique_ptr<std::string, decltype(forget)> listening(xgrammar::first_warning = &warning, forget);
    try {
      // Free white space would cost tokens, and small models get lost in it.
      xgrammar::CompiledGrammar compiled =
          is_json ? compiler_.CompileJSONSchema(text, /*any_whitespace=*/false) : compiler_.CompileGrammar(text);
      if (!warning.empty()) return Unsupported("Tare cannot enforce all of it; XGrammar says: ", warning);
      return std::make_unique<CompiledGrammar>(std::move(compiled),
                                               is_json ? std::optional(PortableJson(text)) : std::nullopt);
    } catch (const std::runtime_error& error) {
      return BadArgument(error.what());
    }
  }

 private:
  xgrammar::GrammarCompiler compiler_;
};

}  // namespace

Result<std::shared_ptr<GrammarCompiler>> GrammarCompiler::Make(const Tokenizer& tokenizer, size_t vocabulary,
                                                               std::span<const Token> stop_tokens) {
  // XGrammar never allows an empty token. It needs a stop token, and gets one past the model's.
  std::vector<std::string> spellings(vocabulary + 1);
  for (size_t id = 0; id < vocabulary; ++id) spellings[id] = tokenizer.TokenBytes(static_cast<Token>(id));
  std::vector<Token> never = tokenizer.Markers();
  never.insert(never.end(), stop_tokens.begin(), stop_tokens.end());
  for (const Token token : never) spellings[std::min<size_t>(token, vocabulary)].clear();
  return std::make_shared<XGrammarCompiler>(xgrammar::TokenizerInfo(spellings, xgrammar::VocabType::RAW, std::nullopt,
                                                                    std::vector{static_cast<int32_t>(vocabulary)}));
}

}  // namespace tare::text
