// `tare chat`: each line of standard input is the user's next message.

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <iostream>
#include <utility>

#include "tools/cli/replier.h"

namespace tare::tools {
namespace {

// While it lives, Ctrl-C cancels the model's reply and not the program.
class CancelOnInterrupt {
 public:
  explicit CancelOnInterrupt(tare_text* text) {
    target = text;
    struct sigaction action = {};
    action.sa_handler = [](int) { tare_text_cancel(target); };
    action.sa_flags = SA_RESTART;
    sigaction(SIGINT, &action, &before_);
  }
  ~CancelOnInterrupt() { sigaction(SIGINT, &before_, nullptr); }
  CancelOnInterrupt(const CancelOnInterrupt&) = delete;

 private:
  static inline std::atomic<tare_text*> target = nullptr;
  struct sigaction before_ = {};
};

// Old turns are left out to make room for a reply, but for no more than a quarter of the context.
size_t ReplyRoom(size_t context_limit, size_t max_tokens) {
  return std::clamp<size_t>(context_limit / 4, 1, max_tokens != 0 ? max_tokens : SIZE_MAX);
}

class Conversation {
 public:
  Conversation(Replier& replier, size_t max_tokens)
      : replier_(replier), reply_room_(ReplyRoom(replier.model().info().context_limit, max_tokens)) {
    // The saved state's note is the messages.
    Json saved = Json::parse(replier.RestoreState(), /*cb=*/nullptr, /*allow_exceptions=*/false);
    if (saved.is_array()) messages_ = std::move(saved);
  }

  size_t size() const { return messages_.size(); }

  // A turn that fails is not kept.
  Status Turn(const std::string& line) {
    Json messages = messages_;
    messages.push_back({{"role", "user"}, {"content", line}});
    TARE_ASSIGN(const EncodedChat chat, replier_.EncodeChat(messages, TARE_CHAT_NEW_REPLY, reply_room_));
    if (chat.dropped_messages > std::exchange(dropped_, chat.dropped_messages))
      std::fprintf(stderr, "tare: the context is full, so the model no longer sees the first %zu messages\n", dropped_);
    TARE_ASSIGN(const Generation reply, replier_.Reply(chat.tokens));
    TARE_TRY(Replier::CheckWhole(reply));
    messages.push_back({{"role", "assistant"}, {"content", reply.text}});
    messages_ = std::move(messages);
    return replier_.SaveState(messages_.dump());
  }

 private:
  Replier& replier_;
  const size_t reply_room_;
  Json messages_ = Json::array();
  size_t dropped_ = 0;
};

}  // namespace

Status Chat(const ModelFlags& flags, const LoadFlags& load, const ReplyFlags& reply) {
  TARE_ASSIGN(Replier replier, Replier::Open(flags, load, reply));
  Conversation conversation(replier, reply.max_tokens);
  const CancelOnInterrupt cancel(replier.model().text.get());
  const bool is_terminal = isatty(STDIN_FILENO) != 0;
  if (is_terminal) {
    if (conversation.size() != 0) std::fprintf(stderr, "Going on after %zu messages. ", conversation.size());
    std::fputs("Ctrl-C stops a reply, and Ctrl-D ends the chat.\n", stderr);
  }
  size_t failures = 0;
  for (std::string line;;) {
    if (is_terminal) std::fputs("\n> ", stderr);
    if (!std::getline(std::cin, line)) break;
    if (line.ends_with('\r')) line.pop_back();
    if (line.empty()) continue;
    const Status turn = conversation.Turn(line);
    if (turn.code() == Code::kIo) return turn;
    if (turn.ok()) continue;
    std::fprintf(stderr, "tare: %s\n", turn.message().c_str());
    ++failures;
  }
  if (is_terminal) std::fputs("\n", stderr);
  return failures == 0 ? Status() : Unsupported(failures, " message(s) got no whole reply");
}

}  // namespace tare::tools
