#pragma once

// Keeps a generation within a grammar or a JSON schema. grammar.cc does it with XGrammar, and no_grammar.cc stands in
// for builds without it.

#include <memory>
#include <span>

#include "runtime/text/tokenizer.h"

namespace tare::text {

// One text on its way through a grammar. Stop tokens are not its concern.
class GrammarMatcher {
 public:
  virtual ~GrammarMatcher() = default;

  // Moves on by the token if that may come next.
  virtual bool Accept(Token token) = 0;
  // Whether the text may end here.
  virtual bool CanEnd() const = 0;
  // Sets the logits of the tokens that may not come next to kBannedLogit. Accept may still refuse one that is left.
  virtual void Ban(std::span<float> logits) = 0;
  virtual bool CanGoOn() = 0;
};

class Grammar {
 public:
  virtual ~Grammar() = default;
  virtual std::unique_ptr<GrammarMatcher> Begin() const = 0;
};

// Holds a vocabulary in the form that matching needs, for any number of grammars.
class GrammarCompiler {
 public:
  enum class Syntax { kJsonSchema, kGbnf };

  // No grammar allows the tokenizer's markers, or `stop_tokens`.
  static Result<std::shared_ptr<GrammarCompiler>> Make(const Tokenizer& tokenizer, size_t vocabulary,
                                                       std::span<const Token> stop_tokens);
  virtual ~GrammarCompiler() = default;
  virtual Result<std::unique_ptr<Grammar>> Compile(Syntax syntax, std::string_view source) = 0;
};

}  // namespace tare::text
