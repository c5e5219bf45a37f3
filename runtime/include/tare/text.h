// Text generation with a model made by `tare import` or exported by ExecuTorch. docs/chat.md is the guide.
//
// Link libtare_text in place of libtare: it holds all of tare.h too, whose rules apply here. Calls on one tare_text
// may not overlap, except tare_text_cancel. Tokens, text and logits that a call gives are the handle's own, and last
// until its next call of the same kind: encoding, decoding, running the model, or restoring.

#ifndef TARE_TEXT_H_
#define TARE_TEXT_H_

#include "tare/tare.h"

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(readability-identifier-naming)

typedef struct tare_text tare_text;        // a language model, its tokenizer, and the context of one conversation
typedef struct tare_grammar tare_grammar;  // what a reply must look like

typedef struct tare_tokens {
  const int32_t* ids;
  size_t count;
} tare_tokens;

typedef struct tare_string {
  const char* data;  // UTF-8, with no need of a closing zero
  size_t size;
} tare_string;

// ---- Opening ----

typedef struct tare_text_options {
  size_t struct_size;
  const tare_session_options* session;
  // For a .pte, which has no tokenizer, or in place of a .tare file's own: a tokenizer.json or its folder, whose other
  // files give the chat template and stop tokens.
  const char* tokenizer_path;
  size_t context_limit;  // in tokens; it bounds the memory. Default, and at most: the model's
} tare_text_options;

// `options` may be NULL. The model may be closed afterwards. A sequence past the context limit is a TARE_CONTEXT_FULL.
TARE_API tare_status tare_text_open_with_options(tare_context* context, const tare_model* model,
                                                 const tare_text_options* options, tare_text** text);
// Short forms, after which such a sequence is a TARE_UNSUPPORTED. `tokenizer_path` and `options` may be NULL.
TARE_API tare_status tare_text_open(tare_context* context, const tare_model* model, const tare_session_options* options,
                                    tare_text** text);
TARE_API tare_status tare_text_open_with_tokenizer(tare_context* context, const tare_model* model,
                                                   const char* tokenizer_path, const tare_session_options* options,
                                                   tare_text** text);
TARE_API void tare_text_close(tare_text* text);

typedef struct tare_text_info {
  size_t vocabulary;            // logits in a row
  size_t context_limit;         // in tokens
  int32_t start_token;          // what a text should begin with, or -1
  const tare_session* session;  // for its statistics, audit and timings, which add up over a whole call
  size_t max_batch;             // the most tokens in one run of the session
  tare_tokens stop_tokens;
} tare_text_info;

TARE_API const tare_text_info* tare_text_describe(const tare_text* text);

typedef struct tare_text_stats {
  size_t held_tokens;        // that have been run, and need not be again
  uint64_t state_bytes;      // the most that their keys, values and other state take
  uint64_t max_state_bytes;  // the same at the context limit
} tare_text_stats;

// As they are at this call.
TARE_API const tare_text_stats* tare_text_get_stats(tare_text* text);

// ---- Tokens ----

#define TARE_ENCODE_START 1U    // begin with the start token, if there is one
#define TARE_ENCODE_SPECIAL 2U  // read "<|im_end|>" and the like as tokens. Not for text from a user

TARE_API tare_status tare_text_encode(tare_text* text, tare_string string, unsigned flags, tare_tokens* tokens);
// Bytes that form no character become U+FFFD.
TARE_API tare_status tare_text_decode(tare_text* text, tare_tokens tokens, tare_string* string);
// They may be part of a character, and last as long as the handle.
TARE_API tare_status tare_text_token_bytes(const tare_text* text, int32_t token, tare_string* bytes);

// ---- Chats. No text that is given here ever becomes a special token. ----

typedef struct tare_message {
  const char* role;  // "system", "user", "assistant", "tool", or another that the template names
  tare_string content;
} tare_message;

// A conversation through the model's chat template, up to where the assistant's next reply begins.
TARE_API tare_status tare_text_encode_chat(tare_text* text, const tare_message* messages, size_t count,
                                           tare_tokens* tokens);

typedef enum tare_chat_end {
  TARE_CHAT_NEW_REPLY = 0,  // where the assistant's next reply begins
  TARE_CHAT_CONTINUED = 1,  // within the last message: a reply that the app has begun, or that was cut short
  TARE_CHAT_CLOSED = 2,     // after the last message
} tare_chat_end;

typedef struct tare_chat_options {
  size_t struct_size;
  tare_string tools;      // a JSON array of their definitions
  tare_string variables;  // a JSON object for the template, such as {"enable_thinking": false}
  // For each message, a JSON object of further fields such as "tool_calls", or an empty string.
  const tare_string* message_fields;
  uint64_t end;  // a tare_chat_end
  // If not 0, the oldest turns are left out until a reply of this many tokens fits the context. The messages before the
  // user's first stay, and so does the last turn.
  size_t reply_room;
} tare_chat_options;

typedef struct tare_chat {
  tare_tokens tokens;
  size_t dropped_messages;  // from the user's first on
} tare_chat;

// `options` may be NULL.
TARE_API tare_status tare_text_encode_chat_with_options(tare_text* text, const tare_message* messages, size_t count,
                                                        const tare_chat_options* options, const tare_chat** chat);

// ---- Grammars. Each serves any number of generations by the tare_text that it was made for. ----

// What cannot be enforced is a TARE_UNSUPPORTED that names it.
TARE_API tare_status tare_grammar_from_json_schema(tare_text* text, tare_string schema, tare_grammar** grammar);
// In llama.cpp's notation, from the rule "root".
TARE_API tare_status tare_grammar_from_gbnf(tare_text* text, tare_string rules, tare_grammar** grammar);
TARE_API void tare_grammar_close(tare_grammar* grammar);

// ---- Running. Always give the whole sequence: the start that it shares with the last one is not computed again. ----

// A row of logits for each of the last `rows` tokens, which scores the token after it.
TARE_API tare_status tare_text_logits(tare_text* text, tare_tokens tokens, size_t rows, const float** logits);
// Runs tokens ahead of time. `progress`, unless NULL, is told how many of those that must be run are done: first 0, and
// in the end all. Returning false cancels.
TARE_API tare_status tare_text_prefill(tare_text* text, tare_tokens tokens, tare_progress_callback progress,
                                       void* user);
// Ends the call that is running the model, within one layer. A generation ends with TARE_END_CANCELLED, and the others
// with TARE_CANCELLED. Any thread, callback or signal handler may call it. It does nothing to later calls.
TARE_API void tare_text_cancel(tare_text* text);
// Forgets the last sequence, frees its keys and values, and puts any other state back as it was at load.
TARE_API void tare_text_reset(tare_text* text);

// Log-probabilities are natural, and the model's own: before penalty, temperature, truncation and grammar.
typedef struct tare_token_choice {
  int32_t id;
  float log_probability;
} tare_token_choice;

typedef struct tare_new_token {
  int32_t id;
  float log_probability;         // NaN unless it was asked for
  tare_string bytes;             // may be part of a character
  const tare_token_choice* top;  // the likeliest tokens, best first
  size_t top_count;
} tare_new_token;

// Returning false from either ends the generation.
typedef bool (*tare_text_callback)(void* user, tare_string piece);
typedef bool (*tare_token_callback)(void* user, const tare_new_token* token);

#define TARE_GENERATE_RANDOM_SEED 1U        // in place of `seed`
#define TARE_GENERATE_LOG_PROBABILITIES 2U  // for `on_token`

typedef struct tare_generate_options {
  size_t struct_size;
  size_t max_tokens;   // default: until a stop token or the context's limit
  double temperature;  // default: always the likeliest token
  uint64_t seed;
  tare_text_callback on_text;  // gets whole characters, and nothing of a stop string
  void* user;                  // for each callback

  // As in transformers, and in its order: the penalty, the temperature, and then these three.
  size_t top_k;           // keeps the likeliest k tokens
  double top_p;           // keeps the fewest likeliest that hold this probability
  double min_p;           // keeps those that are at least this share as likely as the likeliest
  double repeat_penalty;  // over 1, makes a token that has come before less likely
  size_t repeat_window;   // how many tokens back that looks. Default: to the start of the prompt

  const tare_string* stop_strings;
  size_t stop_string_count;
  const tare_grammar* grammar;

  tare_token_callback on_token;               // gets each new token, before its text
  size_t top_log_probabilities;               // how many it gets as `top`. Implies TARE_GENERATE_LOG_PROBABILITIES
  tare_progress_callback on_prompt_progress;  // as for tare_text_prefill
  uint64_t flags;                             // of TARE_GENERATE_*
} tare_generate_options;

typedef enum tare_ending {
  TARE_END_STOP_TOKEN,
  TARE_END_MAX_TOKENS,
  TARE_END_CONTEXT_FULL,
  TARE_END_CALLBACK,
  TARE_END_STOP_STRING,
  TARE_END_CANCELLED,
  TARE_END_GRAMMAR  // nothing more can follow
} tare_ending;

typedef struct tare_generation {
  tare_tokens tokens;  // the new ones, without the stop token
  tare_ending ending;
  uint64_t prompt_nanoseconds;  // until the first new token
  uint64_t decode_nanoseconds;  // from then on
  size_t decode_steps;          // runs of the model in that time
  tare_string text;             // all that `on_text` gets
  size_t reused_tokens;         // of the prompt, that were not run again
  int32_t stop_token;           // that ended it, or -1
  bool is_cut_short;            // it ended before its grammar did, so the text need not be valid
  uint64_t seed;                // that was used
} tare_generation;

// `options` and `result` may be NULL.
TARE_API tare_status tare_text_generate(tare_text* text, tare_tokens prompt, const tare_generate_options* options,
                                        const tare_generation** result);

// ---- Keeping the last sequence across launches ----

// With a note of the app's, such as the messages, which may be empty. The file appears whole or not at all, and
// replaces only another saved state.
TARE_API tare_status tare_text_save_state(tare_text* text, const char* path, tare_input note);

typedef struct tare_restored_state {
  size_t held_tokens;
  const char* fallback_reason;  // why nothing was restored, or NULL
  tare_input note;              // if it is intact, even when the rest is stale
} tare_restored_state;

// A file that is missing, damaged or another model's is no error: nothing is held, and the next prompt is run in full.
// `result` may be NULL.
TARE_API tare_status tare_text_restore_state(tare_text* text, const char* path, const tare_restored_state** result);

// NOLINTEND(readability-identifier-naming)

#ifdef __cplusplus
}
#endif

#endif  // TARE_TEXT_H_
