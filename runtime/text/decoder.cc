#include "runtime/text/decoder.h"

#include <algorithm>

#include "runtime/text/calls.h"
#include "runtime/text/constant_methods.h"

namespace tare::text {
namespace {

// Bounds the logits of a method that scores every token of a batch.
constexpr size_t kMaxScoredBatch = 256;

}  // namespace

Result<Decoder> Decoder::Open(tare_context* context, const tare_model* model, const tare_session_options* options,
                              const std::function<Result<size_t>()>& imported_limit) {
  Decoder decoder;
  TARE_ASSIGN(decoder.session_, OpenSession(context, model, options));
  TARE_ASSIGN(decoder.signature_, ReadSignature(decoder.session_.inputs(), decoder.session_.outputs()));
  decoder.forward_ = ForwardPass(decoder.signature_);
  decoder.max_batch_ = decoder.signature_.max_tokens;
  if (decoder.signature_.inputs == Signature::Inputs::kImported) {
    TARE_ASSIGN(decoder.context_limit_, imported_limit());
  } else {
    TARE_TRY(decoder.ReadExported(context, model));
  }
  return decoder;
}

Status Decoder::ReadExported(tare_context* context, const tare_model* model) {
  const tare_state_info& state = *tare_session_state(session());
  const bool is_cached = signature_.inputs != Signature::Inputs::kTokensOnly && state.buffers != 0;
  const bool scores_all = signature_.rows == Signature::Rows::kAll;
  if (signature_.fixed_length && (is_cached || !scores_all)) {
    return Unsupported("the method takes exactly ", max_batch_,
                       " tokens; export it with a dynamic length, or with a KV cache and one token");
  }
  TARE_ASSIGN(const std::optional<size_t> stated_limit, ReadContextLimit(context, model));
  TARE_ASSIGN(stop_tokens_, ReadStopTokens(context, model, vocabulary()));
  context_limit_ = stated_limit.value_or(max_batch_);
  if (is_cached) {
    memory_ = state.positional ? Memory::kKvCache : Memory::kRecurrent;
    if (scores_all) max_batch_ = std::min(max_batch_, kMaxScoredBatch);
  } else {
    memory_ = Memory::kNone;
    context_limit_ = std::min(context_limit_, max_batch_);
  }
  return {};
}

Result<std::span<const float>> Decoder::Logits(std::span<const int32_t> tokens, size_t rows) {
  if (tokens.empty()) return BadArgument("there are no tokens to continue from");
  if (rows == 0 || rows > tokens.size()) return BadArgument("cannot score ", rows, " of ", tokens.size(), " tokens");
  if (tokens.size() > context_limit_) {
    return Unsupported(tokens.size(), " tokens are past the model's context limit of ", context_limit_);
  }
  for (const int32_t token : tokens) {
    if (static_cast<size_t>(token) >= vocabulary()) return BadArgument("the model has no token ", token);
  }
  logits_.resize(rows * vocabulary());
  const size_t rows_at_once = signature_.rows == Signature::Rows::kLast ? 1 : rows;
  for (size_t done = 0; done < rows; done += rows_at_once) {
    const size_t first_scored = tokens.size() - rows + done;
    TARE_TRY(Rewind(tokens.first(first_scored)));
    TARE_TRY(Extend(tokens.first(first_scored + rows_at_once),
                    std::span(logits_).subspan(done * vocabulary(), rows_at_once * vocabulary())));
  }
  return std::span<const float>(logits_);
}

Status Decoder::Reset() {
  held_.clear();
  state_is_known_ = false;
  TARE_TRY(StatusOf(Expected<>(tare_session_reset(session_.get()))));
  state_is_known_ = true;
  return {};
}

Status Decoder::Rewind(std::span<const int32_t> tokens) {
  const auto shared_end = std::ranges::mismatch(held_, tokens).in1;
  if (memory_ == Memory::kKvCache) {
    held_.erase(shared_end, held_.end());
    return {};
  }
  const bool continues = memory_ == Memory::kRecurrent ? shared_end == held_.end() : held_.empty();
  return continues && state_is_known_ ? Status() : Reset();
}

Status Decoder::Extend(std::span<const int32_t> tokens, std::span<float> logits) {
  const size_t first_scored = tokens.size() - logits.size() / vocabulary();
  while (held_.size() < tokens.size()) {
    const size_t begin = held_.size();
    const std::span<const int32_t> batch = tokens.subspan(begin, std::min(tokens.size() - begin, max_batch_));
    // A batch before the scored tokens gives one row too, which is written over.
    const size_t from = std::max(begin, first_scored), end = begin + batch.size();
    const size_t rows = end > from ? end - from : 1;
    state_is_known_ = false;
    TARE_TRY(forward_.Run(session_, batch, begin,
                          logits.subspan((from - first_scored) * vocabulary(), rows * vocabulary())));
    held_.insert(held_.end(), batch.begin(), batch.end());
    state_is_known_ = true;
  }
  return {};
}

}  // namespace tare::text
