// The text library in C++, in the manner of tare.hpp. text.h says what each call does, and how to link it.
// Tokens and text are returned as copies. Callbacks must not throw.

#ifndef TARE_TEXT_HPP_
#define TARE_TEXT_HPP_

#include <functional>
#include <string_view>

#include "tare/tare.hpp"
#include "tare/text.h"

namespace tare {
inline namespace v1 {

// Borrows the text.
inline tare_string String(std::string_view text) { return {text.data(), text.size()}; }
inline std::string_view View(tare_string text) { return {text.data, text.size}; }

struct Message {
  std::string role;
  std::string content;
  // A JSON object of further fields such as "tool_calls", or empty.
  std::string fields{};  // NOLINT(readability-redundant-member-init): lets {role, content} pass -Wextra
};

struct EncodedChat {
  std::vector<int32_t> tokens;
  size_t dropped_messages = 0;
};

// A tare_generation that owns its text and tokens.
struct Generation {
  std::string text;
  std::vector<int32_t> tokens;
  tare_ending ending = TARE_END_STOP_TOKEN;
  int32_t stop_token = -1;
  bool is_cut_short = false;
  uint64_t seed = 0;
  size_t reused_tokens = 0;
  size_t decode_steps = 0;
  uint64_t prompt_nanoseconds = 0;
  uint64_t decode_nanoseconds = 0;
};

struct RestoredState {
  size_t held_tokens = 0;
  std::string fallback_reason;  // empty if the state was restored
  std::string note;
};

class Grammar : public detail::Owner<tare_grammar, tare_grammar_close> {
 public:
  using Owner::Owner;
};

class Text : public detail::Owner<tare_text, tare_text_close> {
 public:
  using Owner::Owner;

  // Returning false from any of these ends the call.
  using OnText = std::function<bool(std::string_view piece)>;
  using OnToken = std::function<bool(const tare_new_token& token)>;
  using OnProgress = std::function<bool(uint64_t done_tokens, uint64_t total_tokens)>;

  static Expected<Text> Open(Context& context, const Model& model, tare_text_options options = {},
                             tare_session_options session = {}) {
    options.struct_size = sizeof(options);
    session.struct_size = sizeof(session);
    if (options.session == nullptr) options.session = &session;
    return detail::Adopt<Text, tare_text>(
        [&](tare_text** text) { return tare_text_open_with_options(context.get(), model.get(), &options, text); });
  }

  tare_text_info info() const { return detail::ValueOr(tare_text_describe(get())); }
  tare_text_stats stats() const { return detail::ValueOr(tare_text_get_stats(get())); }

  // `flags` are of TARE_ENCODE_*.
  Expected<std::vector<int32_t>> Encode(std::string_view text, unsigned flags = 0) {
    tare_tokens tokens{};
    const tare_status status = tare_text_encode(get(), String(text), flags, &tokens);
    return {status, Copy(tokens)};
  }
  Expected<std::string> Decode(List<int32_t> tokens) {
    tare_string text{};
    const tare_status status = tare_text_decode(get(), Borrow(tokens), &text);
    return {status, std::string(View(text))};
  }
  Expected<std::string_view> TokenBytes(int32_t token) const {
    tare_string bytes{};
    const tare_status status = tare_text_token_bytes(get(), token, &bytes);
    return {status, View(bytes)};
  }

  // The messages give the options' `message_fields`.
  Expected<EncodedChat> EncodeChat(List<Message> messages, tare_chat_options options = {}) {
    std::vector<tare_message> listed;
    std::vector<tare_string> fields;
    for (size_t i = 0; i < messages.size(); ++i) {
      const Message& message = messages.data()[i];
      listed.push_back({message.role.c_str(), String(message.content)});
      fields.push_back(String(message.fields));
    }
    options.struct_size = sizeof(options);
    options.message_fields = fields.data();
    const tare_chat* chat = nullptr;
    const tare_status status = tare_text_encode_chat_with_options(get(), listed.data(), listed.size(), &options, &chat);
    if (status != TARE_OK) return {status, {}};
    return {status, {Copy(chat->tokens), chat->dropped_messages}};
  }

  // Give the grammar's get() to Generate, in its options.
  Expected<Grammar> CompileJsonSchema(std::string_view schema) {
    return detail::Adopt<Grammar, tare_grammar>(
        [&](tare_grammar** grammar) { return tare_grammar_from_json_schema(get(), String(schema), grammar); });
  }
  Expected<Grammar> CompileGbnf(std::string_view rules) {
    return detail::Adopt<Grammar, tare_grammar>(
        [&](tare_grammar** grammar) { return tare_grammar_from_gbnf(get(), String(rules), grammar); });
  }

  // They are not copied, and last until the model is run again.
  Expected<const float*> Logits(List<int32_t> tokens, size_t rows = 1) {
    const float* logits = nullptr;
    const tare_status status = tare_text_logits(get(), Borrow(tokens), rows, &logits);
    return {status, logits};
  }
  Expected<> Prefill(List<int32_t> tokens, const OnProgress& on_progress = {}) {
    Callbacks callbacks{nullptr, nullptr, &on_progress};
    return Expected<>(tare_text_prefill(get(), Borrow(tokens), on_progress ? TellProgress : nullptr, &callbacks));
  }

  // If any of the three is given, they take the place of all the options' callbacks.
  Expected<Generation> Generate(List<int32_t> prompt, tare_generate_options options = {}, const OnText& on_text = {},
                                const OnToken& on_token = {}, const OnProgress& on_prompt_progress = {}) {
    options.struct_size = sizeof(options);
    Callbacks callbacks{&on_text, &on_token, &on_prompt_progress};
    if (on_text || on_token || on_prompt_progress) {
      options.on_text = on_text ? TellText : nullptr;
      options.on_token = on_token ? TellToken : nullptr;
      options.on_prompt_progress = on_prompt_progress ? TellProgress : nullptr;
      options.user = &callbacks;
    }
    const tare_generation* made = nullptr;
    const tare_status status = tare_text_generate(get(), Borrow(prompt), &options, &made);
    if (status != TARE_OK) return {status, {}};
    return {status,
            {std::string(View(made->text)), Copy(made->tokens), made->ending, made->stop_token, made->is_cut_short,
             made->seed, made->reused_tokens, made->decode_steps, made->prompt_nanoseconds, made->decode_nanoseconds}};
  }
  // EncodeChat, and then Generate.
  Expected<Generation> Chat(List<Message> messages, const tare_generate_options& options = {},
                            const OnText& on_text = {}) {
    const Expected<EncodedChat> chat = EncodeChat(messages);
    if (!chat) return {chat.error().status, {}};
    return Generate(chat->tokens, options, on_text);
  }

  // Any thread, callback or signal handler may call it.
  void Cancel() { tare_text_cancel(get()); }
  void Reset() { tare_text_reset(get()); }

  Expected<> SaveState(const std::string& path, std::string_view note = {}) {
    return Expected<>(tare_text_save_state(get(), path.c_str(), {note.data(), note.size()}));
  }
  Expected<RestoredState> RestoreState(const std::string& path) {
    const tare_restored_state* state = nullptr;
    const tare_status status = tare_text_restore_state(get(), path.c_str(), &state);
    if (status != TARE_OK) return {status, {}};
    return {status,
            {state->held_tokens, state->fallback_reason != nullptr ? state->fallback_reason : "",
             detail::CopyBytes(state->note)}};
  }

 private:
  struct Callbacks {
    const OnText* on_text;
    const OnToken* on_token;
    const OnProgress* on_progress;
  };

  static bool TellText(void* user, tare_string piece) { return (*static_cast<Callbacks*>(user)->on_text)(View(piece)); }
  static bool TellToken(void* user, const tare_new_token* token) {
    return (*static_cast<Callbacks*>(user)->on_token)(*token);
  }
  static bool TellProgress(void* user, uint64_t done, uint64_t total) {
    return (*static_cast<Callbacks*>(user)->on_progress)(done, total);
  }

  static tare_tokens Borrow(List<int32_t> tokens) { return {tokens.data(), tokens.size()}; }
  static std::vector<int32_t> Copy(tare_tokens tokens) { return {tokens.ids, tokens.ids + tokens.count}; }
};

}  // namespace v1
}  // namespace tare

#endif  // TARE_TEXT_HPP_
