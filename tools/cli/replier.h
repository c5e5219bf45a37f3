#pragma once

// What `generate` and `chat` share: the flags as the text library takes them, and the printing of a reply.

#include "tools/cli/language_model.h"

namespace tare::tools {

class Replier {
 public:
  // Borrows the flags.
  static Result<Replier> Open(const ModelFlags& flags, const LoadFlags& load, const ReplyFlags& reply);

  LanguageModel& model() { return model_; }

  // These do nothing without --state. Restoring gives the note that was saved, or an empty one.
  std::string RestoreState();
  Status SaveState(std::string_view note);

  // `messages` are objects with a role, and the system message of the flags is not yet among them.
  Result<EncodedChat> EncodeChat(const Json& messages, tare_chat_end end, size_t reply_room = 0);
  // Prints it on standard output. Text under a grammar is printed only once it is whole.
  Result<Generation> Reply(const std::vector<int32_t>& prompt);
  // Fails if the reply ended before its grammar did.
  static Status CheckWhole(const Generation& reply);
  // Such as "12 in at 900/s, 30 out at 80/s; stop token".
  static std::string Describe(size_t prompt_tokens, const Generation& reply);

 private:
  Replier(const ReplyFlags& flags, bool prints_json) : flags_(flags), prints_json_(prints_json) {}

  Status ReadFiles();
  void PrintReport(const std::vector<int32_t>& prompt, const Generation& reply, Json log_probabilities) const;

  const ReplyFlags& flags_;
  bool prints_json_;
  LanguageModel model_;
  std::string tools_, variables_;
  Grammar grammar_;
};

}  // namespace tare::tools
