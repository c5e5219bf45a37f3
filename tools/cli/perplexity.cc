#include <cmath>

#include "tools/cli/language_model.h"

namespace tare::tools {
namespace {

double NegativeLogLikelihood(std::span<const float> logits, int32_t token) {
  const float most = std::ranges::max(logits);
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - most);
  return std::log(total) - (logits[token] - most);
}

// Of the tokens from `first` on. They are scored some at a time, since logits are large.
Result<double> TotalNegativeLogLikelihood(LanguageModel& model, std::span<const int32_t> chunk, size_t first) {
  constexpr size_t kRows = 128;
  const size_t vocabulary = model.info().vocabulary;
  double total = 0;
  for (; first < chunk.size(); first += kRows) {
    const size_t rows = std::min(kRows, chunk.size() - first);
    if (static_cast<size_t>(chunk[first + rows - 1]) >= vocabulary)
      return BadModel("the tokenizer has more tokens than the model");
    TARE_ASSIGN(const float* logits, model.Logits(chunk.first(first + rows - 1), rows));
    for (size_t i = 0; i < rows; ++i)
      total += NegativeLogLikelihood({logits + i * vocabulary, vocabulary}, chunk[first + i]);
  }
  return total;
}

}  // namespace

Status Perplexity(const ModelFlags& flags, const LoadFlags& load, const PerplexityFlags& perplexity) {
  TARE_ASSIGN(const std::string text, ReadTextFile(perplexity.file));
  TARE_ASSIGN(LanguageModel model, LanguageModel::Open(flags, load));
  const size_t context = perplexity.context.value_or(std::clamp<size_t>(model.info().context_limit, 4, 512));
  if (context > model.info().context_limit) {
    return Unsupported("--context ", context, " is past the model's limit of ", model.info().context_limit);
  }
  TARE_ASSIGN(const std::vector<int32_t> tokens,
              Checked(model.text.Encode(text, TARE_ENCODE_START)).In(perplexity.file));
  const size_t chunks = std::min(tokens.size() / context, perplexity.chunks);
  if (chunks == 0)
    return BadArgument(perplexity.file, " has ", tokens.size(), " tokens, fewer than one chunk of ", context);

  const size_t first_scored = context / 2 + 1;
  double loss = 0, result = 0;
  for (size_t i = 0; i < chunks; ++i) {
    std::vector chunk(tokens.data() + i * context, tokens.data() + (i + 1) * context);
    if (model.info().start_token >= 0) chunk[0] = model.info().start_token;
    TARE_ASSIGN(const double added, TotalNegativeLogLikelihood(model, chunk, first_scored));
    loss += added;
    result = std::exp(loss / static_cast<double>((i + 1) * (context - first_scored)));
    if (!std::isfinite(result)) {
      return Unsupported("the perplexity is not finite in chunk ", i + 1, ": the model's activations overflowed");
    }
    std::fprintf(stderr, "chunk %zu of %zu: %.4f\n", i + 1, chunks, result);
  }
  const size_t scored = chunks * (context - first_scored);
  if (load.json) {
    model.loaded.PrintJsonWith(
        {{"perplexity", result}, {"chunks", chunks}, {"context", context}, {"scored_tokens", scored}});
  } else {
    std::printf("perplexity %.4f over %zu tokens in %zu chunk(s) of %zu\n", result, scored, chunks, context);
  }
  return {};
}

}  // namespace tare::tools
