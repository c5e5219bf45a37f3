#pragma once

#include <tokenizer_generated.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "backend/base/bytes.h"
#include "backend/base/status.h"

namespace tare::hf {

inline constexpr size_t kMaxTokens = 1 << 21;
// How SentencePiece writes a space.
inline constexpr std::string_view kSpaceMark = "\xE2\x96\x81";

// A BPE tokenizer as checkpoints describe it. schema/tokenizer.fbs explains the fields that it shares.
struct Vocabulary {
  struct Added {
    int32_t id;
    bool special = false, normalized = false;
    bool strips_left = false, strips_right = false;
  };
  struct SplitStep {
    std::string pattern;
    schema::text::SplitBehavior behavior = schema::text::SplitBehavior::Isolated;
    bool invert = false;
  };
  struct SentencePiece {
    bool normalizes_spaces = true, fuses_unknown = true, byte_fallback = true;
  };

  // Added tokens are plain text. The others spell each byte with a visible character, as GPT-2 did, or are
  // SentencePiece's.
  std::vector<std::string> tokens;
  std::vector<Added> added;         // by id
  std::vector<std::string> merges;  // "left right", best first
  std::vector<double> scores;       // by token, in place of merges: any two merge whose result is a token, best first
  std::vector<SplitStep> split_steps;
  schema::text::SpacePrefix space_prefix = schema::text::SpacePrefix::Never;
  std::optional<SentencePiece> sentence_piece;
  bool nfc = false;
  bool whole_words = false;
  int32_t unknown_token = -1;  // for a byte or character that has none of its own
  int32_t start_token = -1;
  std::vector<int32_t> stop_tokens;
  std::string chat_template, tool_template;
  std::map<std::string, std::string> named_tokens;

  // -1 if there is none. It looks at every token.
  int32_t Find(std::string_view token) const;
  // Puts it in place of any other token with that id.
  void Add(const std::string& token, const Added& how);

  // As schema/tokenizer.fbs has it.
  Result<SharedBytes> Serialize(uint32_t context_limit) const;
};

}  // namespace tare::hf
