#include "runtime/text/generate.h"

#include <chrono>
#include <cmath>

#include "runtime/api/boundary.h"
#include "runtime/text/handles.h"
#include "runtime/text/sampler.h"
#include "runtime/text/stop_strings.h"
#include "runtime/text/unicode.h"

namespace tare::text {
namespace {

constexpr Token kNoToken = -1;

Result<StopStrings> ReadStopStrings(const tare_generate_options& options) {
  TARE_ASSIGN(const auto listed,
              api::ReadArray(options.stop_strings, options.stop_string_count, "the list of stop strings"));
  std::vector<std::string_view> stops;
  for (const tare_string& stop : listed) {
    TARE_ASSIGN(stops.emplace_back(), ReadString(stop).In("a stop string"));
    if (stops.back().empty()) return BadArgument("a stop string is empty");
  }
  return StopStrings(std::move(stops));
}

// Has 53 bits, so that it survives as a number in JSON and JavaScript.
uint64_t RandomSeed() {
  std::random_device device;
  return uint64_t{device()} << 21 ^ device();
}

class Generation {
 public:
  Generation(const Generator& model, const tare_generate_options& options, const Grammar* grammar, StopStrings stops,
             Reply& reply)
      : model_(model),
        options_(options),
        reply_(reply),
        prompt_size_(reply.sequence.size()),
        seed_((options.flags & TARE_GENERATE_RANDOM_SEED) != 0 ? RandomSeed() : options.seed),
        sampler_(options, seed_),
        matcher_(grammar != nullptr ? grammar->Begin() : nullptr),
        stop_strings_(std::move(stops)) {}

  Status Run() && {
    tare_generation& summary = reply_.summary = {.stop_token = -1, .seed = seed_};
    reply_.text.clear();
    while (!ending_) {
      const size_t step = reply_.sequence.size() - prompt_size_;
      const auto start = std::chrono::steady_clock::now();
      const Status stepped = Step();
      if (step == 0) summary.reused_tokens = model_.decoder.reused_tokens();
      if (stepped.code() == Code::kCancelled) {
        ending_ = TARE_END_CANCELLED;
      } else {
        TARE_TRY(stepped);
        summary.decode_steps = step;
      }
      const std::chrono::nanoseconds time = std::chrono::steady_clock::now() - start;
      (step == 0 ? summary.prompt_nanoseconds : summary.decode_nanoseconds) += time.count();
      if (reply_.sequence.size() > prompt_size_ + step) Deliver(reply_.sequence.back());
    }
    if (ending_ != TARE_END_CALLBACK) {
      const std::string last = stop_strings_.Add(characters_.Finish());
      Emit(last + stop_strings_.Finish());
    }
    summary.ending = *ending_;
    summary.tokens = {reply_.sequence.data() + prompt_size_, reply_.sequence.size() - prompt_size_};
    summary.text = {reply_.text.data(), reply_.text.size()};
    summary.is_cut_short = matcher_ != nullptr && ending_ != TARE_END_STOP_TOKEN && ending_ != TARE_END_GRAMMAR;
    return {};
  }

 private:
  bool IsStop(Token token) const { return std::ranges::count(model_.stop_tokens, token) != 0; }
  bool WantsLogProbabilities() const {
    return (options_.flags & TARE_GENERATE_LOG_PROBABILITIES) != 0 || options_.top_log_probabilities != 0;
  }

  // The penalty and the grammar write over the logits.
  bool KeepsOriginals() const { return WantsLogProbabilities() && (sampler_.penalizes() || matcher_ != nullptr); }
  LogitRow& model_row() { return KeepsOriginals() ? original_row_ : row_; }

  // Adds a token to the sequence, unless it is a stop token.
  Status Step() {
    std::vector<Token>& sequence = reply_.sequence;
    Decoder::Progress progress;
    if (sequence.size() == prompt_size_ && options_.on_prompt_progress != nullptr)
      progress = std::bind_front(options_.on_prompt_progress, options_.user);
    TARE_ASSIGN(const std::span<float> logits, model_.decoder.Logits(sequence, 1, progress));
    if (KeepsOriginals()) {
      originals_.assign(logits.begin(), logits.end());
      TARE_TRY(original_row_.Read(originals_));
    }
    TARE_ASSIGN(const Token token, Choose(logits));
    if (token == kNoToken || IsStop(token)) {
      ending_ = token == kNoToken ? TARE_END_GRAMMAR : TARE_END_STOP_TOKEN;
      reply_.summary.stop_token = token;
      return {};
    }
    sequence.push_back(token);
    if (WantsLogProbabilities()) log_sum_exp_ = std::log(model_row().ComputeMass(1, -INFINITY));
    if (sequence.size() > model_.decoder.context_limit()) ending_ = TARE_END_CONTEXT_FULL;
    if (sequence.size() - prompt_size_ == options_.max_tokens) ending_ = TARE_END_MAX_TOKENS;
    if (matcher_ != nullptr && matcher_->CanEnd() && !matcher_->CanGoOn()) ending_ = TARE_END_GRAMMAR;
    return {};
  }

  // A grammar's mask is costly, so it is made only if the first draw does not fit.
  Result<Token> Choose(std::span<float> logits) {
    sampler_.Penalize(reply_.sequence, logits);
    TARE_TRY(row_.Read(logits));
    Token token = sampler_.Draw(row_);
    const auto fits = [&] { return IsStop(token) ? matcher_->CanEnd() : matcher_->Accept(token); };
    if (matcher_ == nullptr || fits()) return token;

    std::vector<std::pair<Token, float>> allowed_stops;
    for (const Token stop : model_.stop_tokens) {
      if (matcher_->CanEnd()) allowed_stops.emplace_back(stop, logits[stop]);
    }
    matcher_->Ban(logits);
    for (const auto& [stop, logit] : allowed_stops) logits[stop] = logit;
    do {
      logits[token] = kBannedLogit;
      TARE_TRY(row_.Read(logits));
      if (row_.greatest() == kBannedLogit) {
        if (matcher_->CanEnd()) return kNoToken;
        return Unsupported("the model has no token for what the grammar needs next");
      }
      token = sampler_.Draw(row_);
    } while (!fits());
    return token;
  }

  tare_token_choice ChoiceOf(Token token) {
    return {token, static_cast<float>(model_row()[token] - model_row().greatest() - log_sum_exp_)};
  }

  void Deliver(Token token) {
    const std::string_view bytes = model_.tokenizer.TokenBytes(token);
    const tare_string spelled = {bytes.data(), bytes.size()};
    bool goes_on = true;
    if (options_.on_token != nullptr) {
      std::vector<tare_token_choice> top;
      for (const Token other : model_row().Top(options_.top_log_probabilities)) top.push_back(ChoiceOf(other));
      const tare_new_token described{token, WantsLogProbabilities() ? ChoiceOf(token).log_probability : NAN, spelled,
                                     top.data(), top.size()};
      goes_on = options_.on_token(options_.user, &described);
    }
    goes_on = Emit(stop_strings_.Add(characters_.Add(bytes))) && goes_on;
    if (stop_strings_.has_stopped()) ending_ = TARE_END_STOP_STRING;
    if (!goes_on) ending_ = TARE_END_CALLBACK;
  }

  bool Emit(const std::string& piece) {
    reply_.text += piece;
    return piece.empty() || options_.on_text == nullptr ||
           options_.on_text(options_.user, {piece.data(), piece.size()});
  }

  const Generator& model_;
  const tare_generate_options& options_;
  Reply& reply_;
  const size_t prompt_size_;
  const uint64_t seed_;
  Sampler sampler_;
  const std::unique_ptr<GrammarMatcher> matcher_;
  StopStrings stop_strings_;
  CharacterStream characters_;
  std::optional<tare_ending> ending_;

  LogitRow row_, original_row_;  // of the latest logits
  std::vector<float> originals_;
  double log_sum_exp_ = 0;
};

}  // namespace

Status Generator::Generate(const tare_generate_options& options, const Grammar* grammar, Reply& reply) const {
  TARE_TRY(Sampler::Check(options));
  if ((options.flags & ~uint64_t{TARE_GENERATE_RANDOM_SEED | TARE_GENERATE_LOG_PROBABILITIES}) != 0) {
    return BadArgument("there are no flags ", options.flags);
  }
  TARE_ASSIGN(StopStrings stops, ReadStopStrings(options));
  return Generation(*this, options, grammar, std::move(stops), reply).Run();
}

}  // namespace tare::text
