// Text generation with a model made by `tare import` or exported by ExecuTorch. docs/language-models.md is the guide.
//
// Link libtare_text in place of libtare: it holds all of tare.h too, whose rules apply here. Calls on one tare_text
// may not overlap. Tokens, text and logits that a call gives are the handle's own, and last until its next call of
// the same kind: encoding, decoding, or running the model.

#ifndef TARE_TEXT_H_
#define TARE_TEXT_H_

#include "tare/tare.h"

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(readability-identifier-naming)

typedef struct tare_text tare_text;  // a language model, its tokenizer, and the context of one conversation

// `options` may be NULL. The model may be closed afterwards.
TARE_API tare_status tare_text_open(tare_context* context, const tare_model* model, const tare_session_options* options,
                                    tare_text** text);
// For a .pte, which has no tokenizer, or in place of a .tare file's own. `tokenizer_path` is a tokenizer.json or its
// folder, whose other files give the chat format and stop tokens. If it is NULL, this is tare_text_open.
TARE_API tare_status tare_text_open_with_tokenizer(tare_context* context, const tare_model* model,
                                                   const char* tokenizer_path, const tare_session_options* options,
                                                   tare_text** text);
TARE_API void tare_text_close(tare_text* text);

typedef struct tare_text_info {
  size_t vocabulary;            // logits in a row
  size_t context_limit;         // in tokens
  int32_t start_token;          // what a text should begin with, or -1
  const tare_session* session;  // for its statistics, audit and timings
  size_t max_batch;             // the most tokens in one run of the session
} tare_text_info;

TARE_API const tare_text_info* tare_text_describe(const tare_text* text);

// ---- Tokens ----

typedef struct tare_tokens {
  const int32_t* ids;
  size_t count;
} tare_tokens;

typedef struct tare_string {
  const char* data;  // UTF-8, with no need of a closing zero
  size_t size;
} tare_string;

#define TARE_ENCODE_START 1U    // begin with the start token, if there is one
#define TARE_ENCODE_SPECIAL 2U  // read "<|im_end|>" and the like as tokens. Not for text from a user

TARE_API tare_status tare_text_encode(tare_text* text, tare_string string, unsigned flags, tare_tokens* tokens);

typedef struct tare_message {
  const char* role;  // "system", "user" or "assistant"
  tare_string content;
} tare_message;

// A conversation in the model's format, up to where the assistant's next reply begins. Contents stay plain text.
TARE_API tare_status tare_text_encode_chat(tare_text* text, const tare_message* messages, size_t count,
                                           tare_tokens* tokens);
// Bytes that form no character become U+FFFD.
TARE_API tare_status tare_text_decode(tare_text* text, tare_tokens tokens, tare_string* string);

// ---- Running. Always give the whole sequence: the start that it shares with the last one is not computed again. ----

// A row of logits for each of the last `rows` tokens, which scores the token after it.
TARE_API tare_status tare_text_logits(tare_text* text, tare_tokens tokens, size_t rows, const float** logits);
// Forgets the last sequence, frees its keys and values, and puts any other state back as it was at load.
TARE_API void tare_text_reset(tare_text* text);

// Gets the continuation in whole characters. Returning false ends it.
typedef bool (*tare_text_callback)(void* user, tare_string piece);

typedef struct tare_generate_options {
  size_t struct_size;
  size_t max_tokens;   // default: until a stop token or the context's limit
  double temperature;  // default: always the likeliest token
  uint64_t seed;
  tare_text_callback on_text;
  void* user;
} tare_generate_options;

typedef enum tare_ending {
  TARE_END_STOP_TOKEN,
  TARE_END_MAX_TOKENS,
  TARE_END_CONTEXT_FULL,
  TARE_END_CALLBACK
} tare_ending;

typedef struct tare_generation {
  tare_tokens tokens;  // the new ones, without the stop token
  tare_ending ending;
  uint64_t prompt_nanoseconds;  // until the first new token
  uint64_t decode_nanoseconds;  // from then on
  size_t decode_steps;          // runs of the model in that time
} tare_generation;

// `options` and `result` may be NULL.
TARE_API tare_status tare_text_generate(tare_text* text, tare_tokens prompt, const tare_generate_options* options,
                                        const tare_generation** result);

// NOLINTEND(readability-identifier-naming)

#ifdef __cplusplus
}
#endif

#endif  // TARE_TEXT_H_
