#pragma once

#include <tokenizer_generated.h>

#include <string>
#include <vector>

#include "backend/base/bytes.h"
#include "backend/base/status.h"

namespace tare::hub {

inline constexpr size_t kMaxTokens = 1 << 21;

// A byte-level BPE tokenizer as checkpoints describe it.
struct Vocabulary {
  // Ordinary tokens spell each byte with a visible character, as GPT-2 did. Added ones are plain text.
  std::vector<std::string> tokens;
  std::vector<schema::text::AddedToken> added;
  std::vector<std::string> merges;  // "left right", best first
  schema::text::Splitter splitter = schema::text::Splitter::Gpt2;
  bool nfc = false;
  bool whole_words = false;
  int32_t unknown_token = -1;  // for a byte that has none of its own
  int32_t start_token = -1;
  std::vector<int32_t> stop_tokens;
  std::string chat_template;

  // As schema/tokenizer.fbs has it.
  Result<SharedBytes> Serialize(uint32_t context_limit) const;
};

}  // namespace tare::hub
