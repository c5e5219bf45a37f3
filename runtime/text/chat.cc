#include "runtime/text/chat.h"

#include <utility>

#include "backend/formats/flatbuffer.h"

namespace tare::text {
namespace {

// A message is: open, role, role_end, gap, content, close, after. Only the fields marked so are tokens.
struct ChatSyntax {
  std::string_view start, open, role_end, close;  // tokens, or empty
  std::string_view gap, after;
  bool trims;
};

constexpr ChatSyntax kChatMl = {"", "<|im_start|>", "", "<|im_end|>", "\n", "\n", false};
constexpr ChatSyntax kLlama3 = {
    "<|begin_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>", "\n\n", "", true};

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\n\r\f\v";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kSpaces)));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

class ChatWriter {
 public:
  ChatWriter(const Tokenizer& tokenizer, const ChatSyntax& syntax) : tokenizer_(tokenizer), syntax_(syntax) {}

  Result<std::vector<Token>> Write(std::span<const Message> messages) && {
    if (const Token start = tokenizer_.tables().start_token(); syntax_.start.empty() && start >= 0) tokens_ = {start};
    TARE_TRY(Mark(syntax_.start));
    const std::string_view system_prompt = TextOf(tokenizer_.tables().system_prompt());
    if (!system_prompt.empty() && messages[0].role != "system") TARE_TRY(Add({"system", system_prompt}));
    for (size_t i = 0; i < messages.size(); ++i) TARE_TRY(Add(messages[i]).In("message ", i));
    TARE_TRY(Begin("assistant"));
    TARE_TRY(Flush());
    return std::move(tokens_);
  }

 private:
  Status Begin(std::string_view role) {
    TARE_TRY(Mark(syntax_.open));
    text_ += role;
    TARE_TRY(Mark(syntax_.role_end));
    text_ += syntax_.gap;
    return {};
  }

  Status Add(const Message& message) {
    if (message.role != "system" && message.role != "user" && message.role != "assistant") {
      return BadArgument("the role is '", message.role, "', but must be system, user or assistant");
    }
    TARE_TRY(Begin(message.role));
    text_ += syntax_.trims ? Trim(message.content) : message.content;
    TARE_TRY(Mark(syntax_.close));
    text_ += syntax_.after;
    return {};
  }

  // Text is encoded in whole runs between tokens, since merges cross from a role into its content.
  Status Flush() { return tokenizer_.Append(std::exchange(text_, {}), Tokenizer::Special::kAsText, tokens_); }

  Status Mark(std::string_view spelling) {
    if (spelling.empty()) return {};
    TARE_TRY(Flush());
    const std::optional<Token> token = tokenizer_.FindAdded(spelling);
    if (!token) return Unsupported("the model's chat format needs the token ", spelling, ", which it lacks");
    tokens_.push_back(*token);
    return {};
  }

  const Tokenizer& tokenizer_;
  const ChatSyntax& syntax_;
  std::string text_;
  std::vector<Token> tokens_;
};

}  // namespace

Result<std::vector<Token>> EncodeChat(const Tokenizer& tokenizer, std::span<const Message> messages) {
  using schema::text::ChatFormat;
  const ChatFormat format = tokenizer.tables().chat_format();
  if (format != ChatFormat::ChatMl && format != ChatFormat::Llama3) {
    return Unsupported("the model has no chat format that Tare knows; those are ChatML and Llama 3's");
  }
  if (messages.empty()) return BadArgument("a chat needs a message");
  return ChatWriter(tokenizer, format == ChatFormat::ChatMl ? kChatMl : kLlama3).Write(messages);
}

}  // namespace tare::text
