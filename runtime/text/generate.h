#pragma once

#include <random>

#include "runtime/text/decoder.h"
#include "runtime/text/tokenizer.h"
#include "tare/text.h"

namespace tare::text {

// Draws from softmax(logits / temperature). At temperature 0 it takes the likeliest.
Result<Token> Sample(std::span<const float> logits, double temperature, std::mt19937_64& random);

// Extends `sequence`, which the result's tokens then point into.
Result<tare_generation> Generate(Decoder& decoder, const Tokenizer& tokenizer, const tare_generate_options& options,
                                 std::vector<Token>& sequence);

}  // namespace tare::text
