#pragma once

#include "runtime/text/decoder.h"
#include "runtime/text/grammar.h"
#include "runtime/text/tokenizer.h"
#include "tare/text.h"

namespace tare::text {

// What a tare_generation points into.
struct Reply {
  std::vector<Token> sequence;  // the prompt, and then the new tokens
  std::string text;
  tare_generation summary{};
};

struct Generator {
  Decoder& decoder;
  const Tokenizer& tokenizer;
  std::span<const Token> stop_tokens;

  // `reply` comes with the prompt in its sequence. `grammar` may be null.
  Status Generate(const tare_generate_options& options, const Grammar* grammar, Reply& reply) const;
};

}  // namespace tare::text
