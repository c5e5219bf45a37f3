// The functions of tare/text.h that turn text into tokens and back.

#include "runtime/text/chat.h"
#include "runtime/text/handles.h"

using namespace tare;
using namespace tare::api;
using namespace tare::text;

namespace {

static_assert(TARE_CHAT_CLOSED == static_cast<int>(ChatOptions::End::kClosed), "the two lists are in one order");

Result<std::vector<Message>> ReadMessages(const tare_message* messages, size_t count, const tare_string* fields) {
  TARE_ASSIGN(const auto listed, ReadArray(messages, count, "the list of messages"));
  std::vector<Message> chat(count);
  for (size_t i = 0; i < count; ++i) {
    TARE_TRY(Require(listed[i].role, "a message's role"));
    chat[i].role = listed[i].role;
    TARE_ASSIGN(chat[i].content, ReadString(listed[i].content));
    TARE_ASSIGN(chat[i].fields, ReadString(fields != nullptr ? fields[i] : tare_string{}));
  }
  return chat;
}

Result<FittedChat> EncodeToFit(const tare_text& text, std::span<const Message> messages,
                               const tare_chat_options& given) {
  if (given.end > TARE_CHAT_CLOSED) return BadArgument("there is no chat end ", given.end);
  ChatOptions options{.end = static_cast<ChatOptions::End>(given.end)};
  TARE_ASSIGN(options.tools, ReadString(given.tools));
  TARE_ASSIGN(options.variables, ReadString(given.variables));
  const size_t limit = text.info.context_limit;
  const size_t max_tokens = given.reply_room != 0 ? limit - std::min(limit, given.reply_room) : SIZE_MAX;
  return EncodeChatWithin(max_tokens, text.tokenizer, messages, options);
}

Status CheckToken(const tare_text& text, Token token) {
  const size_t known = std::max<size_t>(text.info.vocabulary, text.tokenizer.tables().ends()->size());
  return static_cast<size_t>(token) < known ? Status() : BadArgument("the model has no token ", token);
}

}  // namespace

tare_status tare_text_encode(tare_text* text, tare_string string, unsigned flags, tare_tokens* tokens) {
  return GuardResult(text, tokens, [&]() -> Result<tare_tokens> {
    if ((flags & ~(TARE_ENCODE_START | TARE_ENCODE_SPECIAL)) != 0) return BadArgument("there are no flags ", flags);
    TARE_ASSIGN(const std::string_view given, ReadString(string));
    const auto special =
        (flags & TARE_ENCODE_SPECIAL) != 0 ? Tokenizer::Special::kAsToken : Tokenizer::Special::kAsText;
    text->encoded.clear();
    if ((flags & TARE_ENCODE_START) != 0 && text->info.start_token >= 0)
      text->encoded.push_back(text->info.start_token);
    TARE_TRY(text->tokenizer.Append(given, special, text->encoded));
    return tare_tokens{text->encoded.data(), text->encoded.size()};
  });
}

tare_status tare_text_encode_chat(tare_text* text, const tare_message* messages, size_t count, tare_tokens* tokens) {
  return GuardResult(text, tokens, [&]() -> Result<tare_tokens> {
    TARE_ASSIGN(const std::vector<Message> chat, ReadMessages(messages, count, /*fields=*/nullptr));
    TARE_ASSIGN(text->encoded, EncodeChat(text->tokenizer, chat));
    return tare_tokens{text->encoded.data(), text->encoded.size()};
  });
}

tare_status tare_text_encode_chat_with_options(tare_text* text, const tare_message* messages, size_t count,
                                               const tare_chat_options* options, const tare_chat** chat) {
  return GuardResult(text, chat, [&]() -> Result<const tare_chat*> {
    TARE_ASSIGN(const tare_chat_options known, ReadStruct(options, "tare_chat_options"));
    TARE_ASSIGN(const std::vector<Message> listed, ReadMessages(messages, count, known.message_fields));
    TARE_ASSIGN(FittedChat fitted, EncodeToFit(*text, listed, known));
    text->encoded = std::move(fitted.tokens);
    text->chat = {{text->encoded.data(), text->encoded.size()}, fitted.dropped_messages};
    return &text->chat;
  });
}

tare_status tare_text_decode(tare_text* text, tare_tokens tokens, tare_string* string) {
  return GuardResult(text, string, [&]() -> Result<tare_string> {
    TARE_ASSIGN(const auto listed, ReadTokens(tokens));
    CharacterStream characters;
    text->decoded.clear();
    for (const Token token : listed) {
      TARE_TRY(CheckToken(*text, token));
      text->decoded += characters.Add(text->tokenizer.TokenBytes(token));
    }
    text->decoded += characters.Finish();
    if (text->tokenizer.adds_space() && text->decoded.starts_with(' ')) text->decoded.erase(0, 1);
    return tare_string{text->decoded.data(), text->decoded.size()};
  });
}

tare_status tare_text_token_bytes(const tare_text* text, int32_t token, tare_string* bytes) {
  return GuardResult(text, bytes, [&]() -> Result<tare_string> {
    TARE_TRY(CheckToken(*text, token));
    const std::string_view spelling = text->tokenizer.TokenBytes(token);
    return tare_string{spelling.data(), spelling.size()};
  });
}
