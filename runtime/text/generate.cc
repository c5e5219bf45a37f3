#include "runtime/text/generate.h"

#include <chrono>
#include <cmath>

#include "backend/formats/flatbuffer.h"
#include "runtime/text/unicode.h"

namespace tare::text {

Result<Token> Sample(std::span<const float> logits, double temperature, std::mt19937_64& random) {
  Token best = 0;
  float most = logits[0];
  for (size_t i = 0; i < logits.size(); ++i) {
    if (!std::isfinite(logits[i]))
      return Unsupported("the model's activations overflowed, and its logits are not finite");
    if (logits[i] <= most) continue;
    most = logits[i];
    best = static_cast<Token>(i);
  }
  if (temperature == 0) return best;

  const auto odds = [&](float logit) { return std::exp(static_cast<float>((logit - most) / temperature)); };
  double total = 0;
  for (const float logit : logits) total += odds(logit);
  // Not a standard distribution, whose draws differ between libraries.
  double left = total * static_cast<double>(random() >> 11) * 0x1p-53;
  for (size_t i = 0; i < logits.size(); ++i) {
    left -= odds(logits[i]);
    if (left < 0) return static_cast<Token>(i);
  }
  return best;
}

Result<tare_generation> Generate(Decoder& decoder, const Tokenizer& tokenizer, const tare_generate_options& options,
                                 std::vector<Token>& sequence) {
  if (!std::isfinite(options.temperature) || options.temperature < 0) {
    return BadArgument("the temperature is ", options.temperature, ", but must be 0 or more");
  }
  const auto emit = [&](const std::string& piece) {
    return piece.empty() || options.on_text == nullptr || options.on_text(options.user, {piece.data(), piece.size()});
  };
  std::vector<Token> stops(decoder.stop_tokens().begin(), decoder.stop_tokens().end());
  for (const Token stop : OrEmpty(tokenizer.tables().stop_tokens())) stops.push_back(stop);
  const size_t prompt_size = sequence.size();
  std::mt19937_64 random(options.seed);
  CharacterStream characters;
  tare_generation result{};

  std::optional<tare_ending> ending;
  while (!ending) {
    const auto start = std::chrono::steady_clock::now();
    TARE_ASSIGN(const std::span<const float> logits, decoder.Logits(sequence, 1));
    TARE_ASSIGN(const Token token, Sample(logits, options.temperature, random));
    const std::chrono::nanoseconds time = std::chrono::steady_clock::now() - start;
    result.decode_steps = sequence.size() - prompt_size;
    (result.decode_steps == 0 ? result.prompt_nanoseconds : result.decode_nanoseconds) += time.count();

    if (std::count(stops.begin(), stops.end(), token) != 0) {
      ending = TARE_END_STOP_TOKEN;
      break;
    }
    sequence.push_back(token);
    if (sequence.size() > decoder.context_limit()) ending = TARE_END_CONTEXT_FULL;
    if (sequence.size() - prompt_size == options.max_tokens) ending = TARE_END_MAX_TOKENS;
    if (!emit(characters.Add(tokenizer.Spelling(token)))) ending = TARE_END_CALLBACK;
  }
  if (ending != TARE_END_CALLBACK) emit(characters.Finish());
  result.ending = *ending;
  result.tokens = {sequence.data() + prompt_size, sequence.size() - prompt_size};
  return result;
}

}  // namespace tare::text
