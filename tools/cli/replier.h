#pragma once

// What `generate` and `chat` share: the flags as the text library takes them, and the printing of a reply.

#include "tools/cli/language_model.h"

namespace tare::tools {

class Replier {
 public:
  // Borrows the flags.
  static Result<Replier> Open(const ModelFlags& flags, const LoadFlags& load, const ReplyFlags& reply);

  const LanguageModel& model() const { return model_; }

  // These do nothing without --state. Restoring gives the note that was saved, or an empty one.
  std::string RestoreState() const;
  Status SaveState(std::string_view note) const;

  // `messages` are objects with a role, and the system message of the flags is not yet among them.
  Result<const tare_chat*> EncodeChat(const Json& messages, tare_chat_end end, size_t reply_room = 0) const;
  // Prints it on standard output. Text under a grammar is printed only once it is whole.
  Result<const tare_generation*> Reply(tare_tokens prompt) const;
  // Fails if the reply ended before its grammar did.
  static Status CheckWhole(const tare_generation& reply);
  // Such as "12 in at 900/s, 30 out at 80/s; stop token".
  static std::string Describe(tare_tokens prompt, const tare_generation& reply);

 private:
  Replier(const ReplyFlags& flags, bool prints_json) : flags_(flags), prints_json_(prints_json) {}

  Status ReadFiles();

  const ReplyFlags& flags_;
  bool prints_json_;
  LanguageModel model_;
  std::string tools_, variables_;
  std::unique_ptr<tare_grammar, decltype(&tare_grammar_close)> grammar_{nullptr, tare_grammar_close};
};

}  // namespace tare::tools
