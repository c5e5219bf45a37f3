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

void Decoder::LimitContext(size_t tokens, Code overflow) {
  context_limit_ = std::min(context_limit_, tokens);
  overflow_ = overflow;
}

void Decoder::BeginCall() {
  *is_cancelled_ = false;
  tare_session_sum_timings(session_.get());
}

bool Decoder::Report(double share_of_batch) {
  const auto reached = held_.size() + static_cast<size_t>(share_of_batch * static_cast<double>(batch_tokens_));
  const uint64_t done = reached - std::min(reached, reused_tokens_);
  if (*progress_ && done > reported_tokens_ && !*is_cancelled_) {
    reported_tokens_ = done;
    if (!(*progress_)(done, length_ - reused_tokens_)) Cancel();
  }
  return !*is_cancelled_;
}

Result<std::span<float>> Decoder::Logits(std::span<const int32_t> tokens, size_t rows, const Progress& progress) {
  if (tokens.empty()) return BadArgument("there are no tokens to continue from");
  if (rows == 0 || rows > tokens.size()) return BadArgument("cannot score ", rows, " of ", tokens.size(), " tokens");
  if (tokens.size() > context_limit_) {
    return Status(overflow_, Concat(tokens.size(), " tokens are past the model's context limit of ", context_limit_));
  }
  for (const int32_t token : tokens) {
    if (static_cast<size_t>(token) >= vocabulary()) return BadArgument("the model has no token ", token);
  }
  logits_.resize(rows * vocabulary());
  const auto on_step = [](void* self, uint64_t done, uint64_t total) {
    return static_cast<Decoder*>(self)->Report(static_cast<double>(done) / static_cast<double>(total));
  };
  tare_session_watch_runs(session_.get(), on_step, this);
  progress_ = &progress;
  length_ = tokens.size();
  reported_tokens_.reset();
  const size_t rows_at_once = signature_.rows == Signature::Rows::kLast ? 1 : rows;
  for (size_t done = 0; done < rows; done += rows_at_once) {
    const size_t first_scored = tokens.size() - rows + done;
    TARE_TRY(Rewind(tokens.first(first_scored), first_scored + rows_at_once));
    if (done == 0) reused_tokens_ = held_.size();
    TARE_TRY(Extend(tokens.first(first_scored + rows_at_once),
                    std::span(logits_).subspan(done * vocabulary(), rows_at_once * vocabulary())));
  }
  Report(0);
  return std::span(logits_);
}

Status Decoder::Reset() {
  held_.clear();
  state_is_known_ = false;
  TARE_TRY(StatusOf(Expected<>(tare_session_reset(session_.get()))));
  state_is_known_ = true;
  return {};
}

Status Decoder::Rewind(std::span<const int32_t> tokens, size_t length) {
  const auto shared_end = std::ranges::mismatch(held_, tokens).in1;
  if (memory_ == Memory::kKvCache) {
    held_.resize(tare_session_plan_sequence(session_.get(), shared_end - held_.begin(), length));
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
    batch_tokens_ = batch.size();
    state_is_known_ = false;
    TARE_TRY(forward_.Run(session_, batch, begin,
                          logits.subspan((from - first_scored) * vocabulary(), rows * vocabulary())));
    held_.insert(held_.end(), batch.begin(), batch.end());
    state_is_known_ = true;
  }
  return {};
}

// The session's note is the count of tokens as a uint64, the tokens, and the caller's note.
Status Decoder::SaveState(const char* path, Bytes note) {
  if (!state_is_known_ && memory_ != Memory::kKvCache) TARE_TRY(Reset());
  const uint64_t count = held_.size();
  std::vector<std::byte> whole;
  for (const Bytes part : {BytesOf(count), std::as_bytes(std::span(held_)), note})
    whole.insert(whole.end(), part.begin(), part.end());
  return StatusOf(Expected<>(tare_session_save_state(session_.get(), path, {whole.data(), whole.size()})));
}

Status Decoder::RestoreState(const char* path, Bytes& note) {
  held_.clear();
  state_is_known_ = false;
  tare_input stored{};
  Status restored = StatusOf(Expected<>(tare_session_restore_state(session_.get(), path, &stored)));
  const Bytes whole(static_cast<const std::byte*>(stored.data), stored.size);
  const uint64_t count = whole.size() >= sizeof(uint64_t) ? LoadUnaligned<uint64_t>(whole, 0) : UINT64_MAX;
  const bool has_tokens = count <= INT32_MAX && Fits(sizeof(count), count * sizeof(int32_t), whole.size());
  if (has_tokens) note = whole.subspan(sizeof(count) + count * sizeof(int32_t));
  if (restored.ok() && !has_tokens) restored = BadModel(path, " is no conversation's state");
  if (restored.ok() && count > context_limit_) restored = BadModel(path, " holds more tokens than the context limit");
  if (!restored.ok()) {
    TARE_TRY(Reset());
    return restored;
  }
  for (size_t i = 0; i < count; ++i)
    held_.push_back(LoadUnaligned<int32_t>(whole, sizeof(count) + i * sizeof(int32_t)));
  state_is_known_ = true;
  return {};
}

}  // namespace tare::text
