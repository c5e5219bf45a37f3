#pragma once

#include <tokenizer_generated.h>

#include <string_view>
#include <vector>

namespace tare::text {

using Token = int32_t;

// Empty for an id that the tables lack. May hold parts of characters.
std::string_view TokenBytesIn(const schema::text::Tokenizer& tables, Token token);

// Byte-pair encoding: appends the tokens that one word merges into.
void AppendWord(const schema::text::Tokenizer& tables, std::string_view word, std::vector<Token>& tokens);

}  // namespace tare::text
