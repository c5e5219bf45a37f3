#pragma once

#include <tokenizer_generated.h>

#include <optional>
#include <vector>

#include "backend/formats/model_bytes.h"
#include "runtime/text/splitter.h"

namespace tare::text {

using Token = int32_t;

// Byte-level BPE, straight from the tables of schema/tokenizer.fbs. Use from one thread at a time.
class Tokenizer {
 public:
  // What becomes of a special token's spelling.
  enum class Special { kAsText, kAsToken };

  static Result<Tokenizer> Open(ModelBytes stored);

  const schema::text::Tokenizer& tables() const { return *tables_; }

  Status Append(std::string_view text, Special special, std::vector<Token>& tokens) const;
  // Empty for an id that the model has but the tokenizer lacks. May hold parts of characters.
  std::string_view Spelling(Token token) const;
  std::optional<Token> FindAdded(std::string_view spelling) const;

 private:
  Status AppendAround(bool normalized, std::string_view text, Special special, std::vector<Token>& tokens) const;
  void AppendWord(std::string_view word, std::vector<Token>& tokens) const;
  const schema::text::Merge* FindMerge(Token left, Token right) const;

  ModelBytes stored_;
  const schema::text::Tokenizer* tables_ = nullptr;
  Splitter splitter_;
  std::vector<std::vector<const schema::text::AddedToken*>> added_;  // by first byte, longest first
};

}  // namespace tare::text
