#pragma once

// What the functions of tare/text.h share.

#include "runtime/api/boundary.h"
#include "runtime/text/generate.h"
#include "runtime/text/unicode.h"

// NOLINTBEGIN(readability-identifier-naming)

struct tare_text {
  tare::text::Tokenizer tokenizer;
  tare::text::Decoder decoder;
  std::shared_ptr<tare::text::GrammarCompiler> grammar_compiler;  // made when it is first needed

  // What callers hold pointers into.
  tare_text_info info;
  std::vector<tare::text::Token> stop_tokens;
  std::vector<tare::text::Token> encoded;
  tare_chat chat;
  std::string decoded;
  tare::text::Reply reply;
  tare_text_stats stats;
  tare_restored_state restored;
  std::string restore_failure;
};

struct tare_grammar {
  std::weak_ptr<tare::text::GrammarCompiler> compiler;  // tells whose vocabulary it is for
  std::unique_ptr<tare::text::Grammar> compiled;
};

// NOLINTEND(readability-identifier-naming)

namespace tare::text {

inline Result<std::string_view> ReadString(const tare_string& string) {
  TARE_ASSIGN(const auto bytes, api::ReadArray(string.data, string.size, "the string"));
  TARE_TRY(CheckUtf8({bytes.data(), bytes.size()}));
  return std::string_view(bytes.data(), bytes.size());
}

inline Result<std::span<const Token>> ReadTokens(const tare_tokens& tokens) {
  return api::ReadArray(tokens.ids, tokens.count, "the list of tokens");
}

// Runs `work`, and stores what it gives in `*result`.
template <typename Given, typename Work>
tare_status GuardResult(const tare_text* text, Given* result, const Work& work) {
  return api::Guard([&]() -> Status {
    TARE_TRY(api::Require(text, "the language model"));
    TARE_TRY(api::Require(result, "the place for the result"));
    *result = {};
    TARE_ASSIGN(*result, work());
    return {};
  });
}

}  // namespace tare::text
