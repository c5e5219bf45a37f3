// The commands for language models, on the public text library.

#include <cmath>

#include "tare/text.h"
#include "tools/cli/app.h"
#include "tools/cli/profile.h"
#include "tools/measure/measure.h"
#include "tools/tensors/files.h"

namespace tare::tools {
namespace {

class LanguageModel {
 public:
  static Result<LanguageModel> Open(const ModelFlags& flags, const LoadFlags& load, bool profile = false) {
    TARE_ASSIGN(App app, App::Open(flags, load));
    app.options.profile = profile;
    const char* tokenizer = flags.tokenizer ? flags.tokenizer->c_str() : nullptr;
    tare_text* text = nullptr;
    TARE_TRY(Checked(tare_text_open_with_tokenizer(app.context.get(), app.model.get(), tokenizer, &app.options, &text))
                 .In(flags.path));
    LanguageModel result;
    result.text_.reset(text);
    result.loaded_ = LoadReport(app, result.info().session);
    return result;
  }

  const LoadReport& loaded() const { return loaded_; }
  tare_text* get() const { return text_.get(); }
  const tare_text_info& info() const { return *tare_text_describe(get()); }

  Result<const float*> Logits(std::span<const int32_t> tokens, size_t rows) const {
    const float* logits = nullptr;
    TARE_TRY(Checked(tare_text_logits(get(), {tokens.data(), tokens.size()}, rows, &logits)));
    return logits;
  }

 private:
  std::unique_ptr<tare_text, decltype(&tare_text_close)> text_{nullptr, tare_text_close};
  LoadReport loaded_;
};

tare_string StringOf(std::string_view text) { return {text.data(), text.size()}; }

double PerSecond(size_t tokens, double ms) { return tokens == 0 ? 0 : 1000 * static_cast<double>(tokens) / ms; }

Result<tare_tokens> EncodePrompt(const LanguageModel& model, const GenerateFlags& flags) {
  tare_tokens tokens{};
  std::vector<tare_message> messages;
  if (flags.system) messages.push_back({"system", StringOf(*flags.system)});
  messages.push_back({"user", StringOf(flags.prompt)});
  TARE_TRY(Checked(flags.chat ? tare_text_encode_chat(model.get(), messages.data(), messages.size(), &tokens)
                              : tare_text_encode(model.get(), StringOf(flags.prompt),
                                                 TARE_ENCODE_START | TARE_ENCODE_SPECIAL, &tokens)));
  if (tokens.count == 0) return BadArgument("the prompt is empty");
  return tokens;
}

double NegativeLogLikelihood(std::span<const float> logits, int32_t token) {
  const float most = std::ranges::max(logits);
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - most);
  return std::log(total) - (logits[token] - most);
}

// Of the tokens from `first` on. They are scored some at a time, since logits are large.
Result<double> TotalNegativeLogLikelihood(const LanguageModel& model, std::span<const int32_t> chunk, size_t first) {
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

Result<std::vector<int32_t>> MakeUpTokens(const LanguageModel& model, size_t count) {
  if (count > model.info().context_limit) {
    return Unsupported(count, " tokens are past the model's context limit of ", model.info().context_limit);
  }
  std::vector<int32_t> tokens(count);
  for (size_t i = 0; i < count; ++i) tokens[i] = static_cast<int32_t>(7919 * (i + 1) % model.info().vocabulary);
  return tokens;
}

// Runs `tokens` from an empty context, `step` at a time, and gives the median speed after one run to warm up.
Result<double> TokensPerSecond(const LanguageModel& model, size_t tokens, size_t step, size_t runs) {
  if (tokens == 0) return 0;
  TARE_ASSIGN(const std::vector<int32_t> sequence, MakeUpTokens(model, tokens));
  TARE_TRY(model.Logits(std::span(sequence).first(step), 1).status());
  std::vector<double> times;
  while (times.size() < runs) {
    tare_text_reset(model.get());
    const Stopwatch stopwatch;
    for (size_t end = step; end <= tokens; end += step)
      TARE_TRY(model.Logits(std::span(sequence).first(end), 1).status());
    times.push_back(stopwatch.ms());
  }
  return PerSecond(tokens, Percentile(times, 0.5));
}

// The same work, in which each `step` tokens are a repeat. They are given in batches, to see each run of the session.
Status ProfileTokens(const LanguageModel& model, size_t tokens, size_t step, size_t runs, Profile& profile) {
  TARE_ASSIGN(const std::vector<int32_t> sequence, MakeUpTokens(model, tokens));
  TARE_TRY(model.Logits(std::span(sequence).first(step), 1).status());
  for (size_t run = 0; run < runs; ++run) {
    tare_text_reset(model.get());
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

Status Generate(const ModelFlags& flags, const LoadFlags& load, const GenerateFlags& generate) {
  constexpr std::array kEndings = {"stop token", "max tokens", "context full", "output closed"};
  TARE_ASSIGN(const LanguageModel model, LanguageModel::Open(flags, load));
  TARE_ASSIGN(const tare_tokens prompt, EncodePrompt(model, generate));
  const auto print = [](void*, tare_string piece) {
    return std::fwrite(piece.data, 1, piece.size, stdout) == piece.size && std::fflush(stdout) == 0;
  };
  const tare_generate_options options{sizeof(options), generate.max_tokens, generate.temperature, generate.seed,
                                      load.json ? nullptr : +print};
  const tare_generation* result = nullptr;
  TARE_TRY(Checked(tare_text_generate(model.get(), prompt, &options, &result)));
  if (result->ending == TARE_END_CALLBACK) return IoError("cannot write to standard output");

  const double prefill = PerSecond(prompt.count, static_cast<double>(result->prompt_nanoseconds) / 1e6);
  const double decode = PerSecond(result->decode_steps, static_cast<double>(result->decode_nanoseconds) / 1e6);
  if (!load.json) {
    std::puts("");
    std::fflush(stdout);
    std::fprintf(stderr, "\ntokens   %zu in at %.0f/s, %zu out at %.0f/s; %s\n%s\n", prompt.count, prefill,
                 result->tokens.count, decode, kEndings[result->ending], model.loaded().Describe().c_str());
    return {};
  }
  tare_string text{};
  TARE_TRY(Checked(tare_text_decode(model.get(), result->tokens, &text)));
  model.loaded().PrintJsonWith({{"text", std::string(text.data, text.size)},
                                {"prompt_tokens", std::vector(prompt.ids, prompt.ids + prompt.count)},
                                {"tokens", std::vector(result->tokens.ids, result->tokens.ids + result->tokens.count)},
                                {"ending", kEndings[result->ending]},
                                {"prefill_tokens_per_s", prefill},
                                {"decode_tokens_per_s", decode}});
  return {};
}

Status Perplexity(const ModelFlags& flags, const LoadFlags& load, const PerplexityFlags& perplexity) {
  TARE_ASSIGN(const std::string file, ReadWholeFile(perplexity.file));
  const std::string_view text = std::string_view(file).substr(file.starts_with("\xEF\xBB\xBF") ? 3 : 0);
  TARE_ASSIGN(const LanguageModel model, LanguageModel::Open(flags, load));
  const size_t context = perplexity.context.value_or(std::clamp<size_t>(model.info().context_limit, 4, 512));
  if (context > model.info().context_limit) {
    return Unsupported("--context ", context, " is past the model's limit of ", model.info().context_limit);
  }
  tare_tokens tokens{};
  TARE_TRY(Checked(tare_text_encode(model.get(), StringOf(text), TARE_ENCODE_START, &tokens)).In(perplexity.file));
  const size_t chunks = std::min(tokens.count / context, perplexity.chunks);
  if (chunks == 0)
    return BadArgument(perplexity.file, " has ", tokens.count, " tokens, fewer than one chunk of ", context);

  const size_t first_scored = context / 2 + 1;
  double loss = 0, result = 0;
  for (size_t i = 0; i < chunks; ++i) {
    std::vector chunk(tokens.ids + i * context, tokens.ids + (i + 1) * context);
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
    model.loaded().PrintJsonWith(
        {{"perplexity", result}, {"chunks", chunks}, {"context", context}, {"scored_tokens", scored}});
  } else {
    std::printf("perplexity %.4f over %zu tokens in %zu chunk(s) of %zu\n", result, scored, chunks, context);
  }
  return {};
}

Status BenchLanguageModel(const ModelFlags& flags, const LoadFlags& load, const BenchFlags& bench) {
  TARE_ASSIGN(const LanguageModel model, LanguageModel::Open(flags, load, bench.profile));
  const bool by_default = !bench.prefill && !bench.decode;
  const size_t limit = model.info().context_limit;
  const size_t prefill_tokens = bench.prefill.value_or(by_default ? std::min<size_t>(128, limit) : 0);
  const size_t decode_tokens = bench.decode.value_or(by_default ? std::min<size_t>(64, limit) : 0);
  const size_t runs = bench.runs.value_or(5);
  if (bench.profile) {
    std::vector<Profile> profiles;
    if (prefill_tokens != 0) {
      TARE_TRY(ProfileTokens(model, prefill_tokens, prefill_tokens, runs, profiles.emplace_back("prefill")));
    }
    if (decode_tokens != 0) TARE_TRY(ProfileTokens(model, decode_tokens, 1, runs, profiles.emplace_back("decode")));
    if (profiles.empty()) return BadArgument("there is nothing to profile: --prefill or --decode must be more than 0");
    return ReportProfiles(profiles, {{"prefill_tokens", prefill_tokens}, {"decode_tokens", decode_tokens}},
                          model.loaded(), flags, load, bench);
  }
  TARE_ASSIGN(const double prefill, TokensPerSecond(model, prefill_tokens, prefill_tokens, runs));
  TARE_ASSIGN(const double decode, TokensPerSecond(model, decode_tokens, 1, runs));
  if (load.json) {
    model.loaded().PrintJsonWith({{"model", flags.path},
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
  PrintLine(model.loaded().Describe());
  return {};
}

}  // namespace tare::tools
