#pragma once

#include <optional>
#include <vector>

#include "backend/formats/model_bytes.h"
#include "runtime/text/bpe.h"
#include "runtime/text/pre_tokenizer.h"

namespace tare::text {

// Text to tokens, straight from the tables of schema/tokenizer.fbs. It takes the stages of Hugging Face's tokenizers:
// find added tokens, normalize, find the normalized ones, split into words, merge. Use from one thread at a time.
class Tokenizer {
 public:
  // What becomes of a special token's spelling.
  enum class Special { kAsText, kAsToken };

  static Result<Tokenizer> Open(ModelBytes stored);

  const schema::text::Tokenizer& tables() const { return *tables_; }

  Status Append(std::string_view text, Special special, std::vector<Token>& tokens) const;
  // For a rendered chat. `is_data` marks the bytes that came from messages, and not from the template. No marker token
  // is matched in those, so a user's text stays text.
  Status AppendChat(std::string_view text, const std::vector<bool>& is_data, std::vector<Token>& tokens) const;

  // Empty for an id that the model has but the tokenizer lacks. May hold parts of characters.
  std::string_view TokenBytes(Token token) const { return TokenBytesIn(*tables_, token); }
  std::optional<Token> FindAdded(std::string_view spelling) const;
  // Special tokens, and the added ones that checkpoints fail to call so: stop tokens, and those like <|user|>.
  std::vector<Token> Markers() const;
  // Whether encoding puts a space before a text, which decoding should take away.
  bool adds_space() const;

 private:
  struct Added {
    std::string written;
    Token id;
    bool special, is_marker, normalized, strips_left = false, strips_right = false;
  };
  class Encoder;

  Status ListAddedTokens();
  // `starts` if it is the start of a run between added tokens.
  Result<std::string> Normalize(std::string_view text, bool starts) const;

  ModelBytes stored_;
  const schema::text::Tokenizer* tables_ = nullptr;
  PreTokenizer pre_tokenizer_;
  std::vector<Added> added_;  // sorted by how they are written
};

}  // namespace tare::text
