#include "tools/cli/replier.h"

namespace tare::tools {
namespace {

Result<Json> ReadMessagesFile(const std::string& path) {
  constexpr int kMaxJsonDepth = 100;  // copying a value recurses
  TARE_ASSIGN(const std::string text, ReadTextFile(path));
  bool is_too_deep = false;
  try {
    Json messages = Json::parse(text, [&](int depth, Json::parse_event_t, const Json&) {
      is_too_deep = is_too_deep || depth > kMaxJsonDepth;
      return !is_too_deep;
    });
    if (is_too_deep) return Unsupported(path, " nests more than ", kMaxJsonDepth, " deep");
    if (messages.is_array()) return Result<Json>(std::move(messages));
    return BadArgument(path, " must hold a JSON array of messages");
  } catch (const Json::exception& error) {
    return BadArgument(path, " is not JSON: ", error.what());
  }
}

Result<std::vector<int32_t>> EncodePrompt(Replier& replier, const GenerateFlags& flags) {
  Json messages = Json::array();
  if (flags.messages) {
    TARE_ASSIGN(messages, ReadMessagesFile(*flags.messages));
  } else {
    TARE_ASSIGN(const std::string prompt, flags.prompt ? *flags.prompt : ReadTextFile(flags.prompt_file));
    if (!flags.prompt && prompt.empty())
      return BadArgument("the prompt is empty; give --prompt, --prompt-file or standard input");
    if (!flags.chat) {
      TARE_ASSIGN(std::vector<int32_t> tokens,
                  Checked(replier.model().text.Encode(prompt, TARE_ENCODE_START | TARE_ENCODE_SPECIAL)));
      if (tokens.empty()) return BadArgument("the prompt is empty");
      return tokens;
    }
    messages.push_back({{"role", "user"}, {"content", prompt}});
  }
  if (flags.reply_start) messages.push_back({{"role", "assistant"}, {"content", *flags.reply_start}});
  TARE_ASSIGN(EncodedChat chat,
              replier.EncodeChat(messages, flags.reply_start ? TARE_CHAT_CONTINUED : TARE_CHAT_NEW_REPLY));
  return std::move(chat.tokens);
}

}  // namespace

Status Generate(const ModelFlags& flags, const LoadFlags& load, const GenerateFlags& generate) {
  TARE_ASSIGN(Replier replier, Replier::Open(flags, load, generate.reply));
  TARE_ASSIGN(const std::vector<int32_t> prompt, EncodePrompt(replier, generate));
  const std::string note = replier.RestoreState();  // the messages of `tare chat`, which must not be lost
  TARE_ASSIGN(const Generation reply, replier.Reply(prompt));
  if (!load.json) {
    std::fprintf(stderr, "\ntokens   %s\n%s\n", Replier::Describe(prompt.size(), reply).c_str(),
                 replier.model().loaded.Describe().c_str());
  }
  TARE_TRY(replier.SaveState(note));
  return Replier::CheckWhole(reply);
}

}  // namespace tare::tools
