#pragma once

#include <span>

#include "runtime/text/tokenizer.h"

namespace tare::text {

struct Message {
  std::string_view role;
  std::string_view content;
};

// The tokens of a conversation, up to where the assistant's next reply begins.
Result<std::vector<Token>> EncodeChat(const Tokenizer& tokenizer, std::span<const Message> messages);

}  // namespace tare::text
