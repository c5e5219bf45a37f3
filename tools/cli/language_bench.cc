// `tare bench` on a language model.

#include "tools/cli/language_model.h"
#include "tools/cli/profile.h"
#include "tools/measure/measure.h"

namespace tare::tools {
namespace {

constexpr size_t kDefaultPrefillTokens = 128, kDefaultDecodeTokens = 64, kDefaultRepeats = 5;
constexpr size_t kTokenStride = 7919;  // a prime, so that made-up tokens range over the vocabulary

Result<std::vector<int32_t>> MakeUpTokens(const LanguageModel& model, size_t count) {
  if (count > model.info().context_limit) {
    return Unsupported(count, " tokens are past the model's context limit of ", model.info().context_limit);
  }
  std::vector<int32_t> tokens(count);
  for (size_t i = 0; i < count; ++i) tokens[i] = static_cast<int32_t>(kTokenStride * (i + 1) % model.info().vocabulary);
  return tokens;
}

// Runs `tokens` from an empty context, `step` at a time, and gives the median speed after one run to warm up.
Result<double> TokensPerSecond(LanguageModel& model, size_t tokens, size_t step, size_t runs) {
  if (tokens == 0) return 0;
  TARE_ASSIGN(const std::vector<int32_t> sequence, MakeUpTokens(model, tokens));
  TARE_TRY(model.Logits(std::span(sequence).first(step), 1).status());
  std::vector<double> times;
  while (times.size() < runs) {
    model.text.Reset();
    const Stopwatch stopwatch;
    for (size_t end = step; end <= tokens; end += step)
      TARE_TRY(model.Logits(std::span(sequence).first(end), 1).status());
    times.push_back(stopwatch.ms());
  }
  return PerSecond(tokens, Percentile(times, 0.5));
}

// The same work, in which each `step` tokens are a repeat. They are given in batches, to see each run of the session.
Status ProfileTokens(LanguageModel& model, size_t tokens, size_t step, size_t runs, Profile& profile) {
  TARE_ASSIGN(const std::vector<int32_t> sequence, MakeUpTokens(model, tokens));
  TARE_TRY(model.Logits(std::span(sequence).first(step), 1).status());
  for (size_t run = 0; run < runs; ++run) {
    model.text.Reset();
    for (size_t done = 0; done < tokens;) {
      if (done % step == 0) profile.BeginRepeat();
      done += std::min(model.info().max_batch, step - done % step);
      TARE_TRY(model.Logits(std::span(sequence).first(done), 1).status());
      profile.AddRun(model.info().session);
    }
  }
  return {};
}

}  // namespace

Status BenchLanguageModel(const ModelFlags& flags, const LoadFlags& load, const BenchFlags& bench) {
  if (!bench.shapes.empty()) Warn("--shape does nothing for a language model; use --prefill and --decode");
  if (bench.launches) Warn("--launches does nothing for a language model, which is launched once");
  if (!bench.cache_folder.empty()) Warn("--cache-dir does nothing for a language model; use --cache");
  TARE_ASSIGN(LanguageModel model, LanguageModel::Open(flags, load, /*context_limit=*/0, bench.profile));
  const bool by_default = !bench.prefill && !bench.decode;
  const size_t limit = model.info().context_limit;
  const size_t prefill_tokens = bench.prefill.value_or(by_default ? std::min(kDefaultPrefillTokens, limit) : 0);
  const size_t decode_tokens = bench.decode.value_or(by_default ? std::min(kDefaultDecodeTokens, limit) : 0);
  const size_t runs = bench.runs.value_or(kDefaultRepeats);
  if (bench.profile) {
    std::vector<Profile> profiles;
    if (prefill_tokens != 0) {
      TARE_TRY(ProfileTokens(model, prefill_tokens, prefill_tokens, runs, profiles.emplace_back("prefill")));
    }
    if (decode_tokens != 0) TARE_TRY(ProfileTokens(model, decode_tokens, 1, runs, profiles.emplace_back("decode")));
    if (profiles.empty()) return BadArgument("there is nothing to profile: --prefill or --decode must be more than 0");
    return ReportProfiles(profiles, {{"prefill_tokens", prefill_tokens}, {"decode_tokens", decode_tokens}},
                          model.loaded, flags, load, bench);
  }
  TARE_ASSIGN(const double prefill, TokensPerSecond(model, prefill_tokens, prefill_tokens, runs));
  TARE_ASSIGN(const double decode, TokensPerSecond(model, decode_tokens, 1, runs));
  if (load.json) {
    model.loaded.PrintJsonWith({{"model", flags.path},
                                {"cpu", CpuName()},
                                {"prefill_tokens", prefill_tokens},
                                {"decode_tokens", decode_tokens},
                                {"prefill_tokens_per_s", prefill},
                                {"decode_tokens_per_s", decode}});
    return {};
  }
  PrintLine("cpu      ", CpuName());
  std::printf("prefill  %.1f tokens/s over %zu\ndecode   %.1f tokens/s over %zu\n", prefill, prefill_tokens, decode,
              decode_tokens);
  PrintLine(model.loaded.Describe());
  return {};
}

}  // namespace tare::tools
