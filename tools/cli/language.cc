// The commands for language models, on the public text library.

#include <cmath>

#include "tare/tare.hpp"
#include "tare/text.h"
#include "tools/cli/loader.h"
#include "tools/cli/report.h"
#include "tools/measure/measure.h"
#include "tools/tensors/files.h"

namespace tare::tools {
namespace {

Status Checked(tare_status status) {
  return status == TARE_OK ? Status() : Status(static_cast<Code>(status), tare_last_error());
}

class LanguageModel {
 public:
  static Result<LanguageModel> Open(const ModelFlags& flags, const LoadFlags& load) {
    const Stopwatch stopwatch;
    std::vector<tare_file> data;
    for (const std::string& path : flags.data) data.push_back(tare_path(path.c_str()));
    const Expected<Model> model = Model::Open(tare_path(flags.path.c_str()), data);
    TARE_TRY(Checked(model.error().status));
    const CacheChoice cache = ChooseCache(load);
    Expected<Context> context =
        Context::Create({.threads = load.threads,
                         .cache = cache.path.empty() ? tare_file{} : tare_path(cache.path.c_str()),
                         .skip_checksums = load.no_verify,
                         .cache_max_bytes = cache.max_bytes});
    TARE_TRY(Checked(context.error().status));
    const tare_session_options options{.struct_size = sizeof(options),
                                       .method = flags.method.c_str(),
                                       .engine = static_cast<tare_engine>(load.engine.value_or(EngineChoice::kAuto))};
    tare_text* text = nullptr;
    const char* tokenizer = flags.tokenizer ? flags.tokenizer->c_str() : nullptr;
    TARE_TRY(Checked(tare_text_open_with_tokenizer(context->get(), model->get(), tokenizer, &options, &text))
                 .In(flags.path));

    LanguageModel result;
    result.text_.reset(text);
    result.load_ms_ = stopwatch.ms();
    result.threads_ = context->threads();
    const tare_stats& stats = *tare_session_stats(result.info().session);
    result.stats_ = {
        .hits = stats.hits,
        .misses = stats.misses,
        .mapped_bytes = stats.mapped_bytes,
        .heap_bytes = stats.heap_bytes,
        .source_bytes_read = stats.source_bytes_read,
        .source_bytes_held = stats.source_bytes_held,
        .peak_source_bytes = stats.peak_source_bytes,
        .fallback_reason = stats.fallback_reason != nullptr ? stats.fallback_reason : cache.fallback_reason};
    WarnOfFallback(result.stats_);
    return result;
  }

  tare_text* get() const { return text_.get(); }
  const tare_text_info& info() const { return *tare_text_describe(get()); }

  Result<const float*> Logits(std::span<const int32_t> tokens, size_t rows) const {
    const float* logits = nullptr;
    TARE_TRY(Checked(tare_text_logits(get(), {tokens.data(), tokens.size()}, rows, &logits)));
    return logits;
  }

  void PrintJsonWith(Json figures) const {
    figures.update({{"threads", threads_},
                    {"load_ms", load_ms_},
                    {"memory", ToJson(MemoryUse::Now())},
                    {"cache", ToJson(stats_)}});
    PrintJson(figures);
  }

  std::string DescribeLoad() const {
    return Concat("load     ", FormatMs(load_ms_), "\nmemory   ", Describe(MemoryUse::Now()), "\n", Describe(stats_));
  }

 private:
  std::unique_ptr<tare_text, decltype(&tare_text_close)> text_{nullptr, tare_text_close};
  CacheStats stats_;
  double load_ms_ = 0;
  size_t threads_ = 0;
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

// Runs `tokens` from an empty context, `step` at a time, and gives the median speed after one run to warm up.
Result<double> TokensPerSecond(const LanguageModel& model, size_t tokens, size_t step, size_t runs) {
  if (tokens == 0) return 0;
  if (tokens > model.info().context_limit) {
    return Unsupported(tokens, " tokens are past the model's context limit of ", model.info().context_limit);
  }
  std::vector<int32_t> sequence(tokens);
  for (size_t i = 0; i < tokens; ++i) sequence[i] = static_cast<int32_t>(7919 * (i + 1) % model.info().vocabulary);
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

}  // namespace

Status Generate(const ModelFlags& flags, const LoadFlags& load, const GenerateFlags& generate) {
  constexpr std::array<std::string_view, 4> kEndings = {"stop token", "max tokens", "context full", "output closed"};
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
                 result->tokens.count, decode, kEndings[result->ending].data(), model.DescribeLoad().c_str());
    return {};
  }
  tare_string text{};
  TARE_TRY(Checked(tare_text_decode(model.get(), result->tokens, &text)));
  model.PrintJsonWith({{"text", std::string(text.data, text.size)},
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
  const size_t context = perplexity.context;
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
    std::fprintf(stderr, "chunk %zu of %zu: %.4f\n", i + 1, chunks, result);
  }
  const size_t scored = chunks * (context - first_scored);
  if (load.json) {
    model.PrintJsonWith({{"perplexity", result}, {"chunks", chunks}, {"context", context}, {"scored_tokens", scored}});
  } else {
    std::printf("perplexity %.4f over %zu tokens in %zu chunk(s) of %zu\n", result, scored, chunks, context);
  }
  return {};
}

Status BenchLanguageModel(const ModelFlags& flags, const LoadFlags& load, size_t prefill_tokens, size_t decode_tokens,
                          size_t runs) {
  TARE_ASSIGN(const LanguageModel model, LanguageModel::Open(flags, load));
  TARE_ASSIGN(const double prefill, TokensPerSecond(model, prefill_tokens, prefill_tokens, runs));
  TARE_ASSIGN(const double decode, TokensPerSecond(model, decode_tokens, 1, runs));
  if (load.json) {
    model.PrintJsonWith({{"model", flags.path},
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
  PrintLine(model.DescribeLoad());
  return {};
}

}  // namespace tare::tools
