#pragma once

// A conversation becomes tokens by the model's own chat template, as in transformers' apply_chat_template.

#include <span>

#include "runtime/text/tokenizer.h"

namespace tare::text {

struct Message {
  std::string_view role;
  std::string_view content;
  std::string_view fields;  // a JSON object with more of them, such as tool_calls, or empty
};

struct ChatOptions {
  enum class End {
    kNewReply,   // where the assistant's next reply begins
    kContinued,  // within the last message
    kClosed,     // after it
  };

  std::string_view tools;      // a JSON array, or empty
  std::string_view variables;  // a JSON object, or empty
  End end = End::kNewReply;
};

Result<std::vector<Token>> EncodeChat(const Tokenizer& tokenizer, std::span<const Message> messages,
                                      const ChatOptions& options = {});

struct FittedChat {
  std::vector<Token> tokens;
  size_t dropped_messages = 0;
};

// Drops as few of the oldest turns as brings it down to `max_tokens`. A turn is a user's message and all up to the
// next. What precedes the first turn stays, and so does the last turn, even if the result is then too long.
Result<FittedChat> EncodeChatWithin(size_t max_tokens, const Tokenizer& tokenizer, std::span<const Message> messages,
                                    const ChatOptions& options);

}  // namespace tare::text
