#include "runtime/text/decoder.h"

#include <algorithm>
#include <numeric>

namespace tare::text {
namespace {

Status StatusOf(const Error& error) { return {static_cast<Code>(error.status), error.message}; }

bool IsDecoder(const Session& session) {
  const std::vector<tare_port> in = session.inputs(), out = session.outputs();
  const auto is_list = [](const tare_port& port) {
    return port.type == TARE_INT32 && port.max_shape.rank == 1 && port.max_shape.dims[0] != 0;
  };
  return in.size() == 3 && std::ranges::all_of(in, is_list) && out.size() == 1 && out[0].type == TARE_FP32 &&
         out[0].max_shape.rank == 2 && out[0].max_shape.dims[1] != 0;
}

}  // namespace

Result<Decoder> Decoder::Open(tare_context* context, const tare_model* model, const tare_session_options* options,
                              size_t context_limit) {
  tare_session* session = nullptr;
  TARE_TRY(StatusOf(Expected<>(tare_session_open(context, model, options, &session)).error()));
  Decoder decoder;
  decoder.session_ = Session(session);
  if (!IsDecoder(decoder.session_)) return Unsupported("the method does not have a language model's inputs and output");
  decoder.max_batch_ = tare_session_input(session, 0)->max_shape.dims[0];
  decoder.vocabulary_ = tare_session_output(session, 0)->max_shape.dims[1];
  decoder.context_limit_ = context_limit;
  return decoder;
}

Result<std::span<const float>> Decoder::Logits(std::span<const int32_t> tokens, size_t rows) {
  if (tokens.empty()) return BadArgument("there are no tokens to continue from");
  if (rows == 0 || rows > tokens.size()) return BadArgument("cannot score ", rows, " of ", tokens.size(), " tokens");
  if (tokens.size() > context_limit_) {
    return Unsupported(tokens.size(), " tokens are past the model's context limit of ", context_limit_);
  }
  for (const int32_t token : tokens) {
    if (static_cast<size_t>(token) >= vocabulary_) return BadArgument("the model has no token ", token);
  }
  logits_.resize(rows * vocabulary_);
  const size_t first_scored = tokens.size() - rows;
  held_.erase(std::ranges::mismatch(held_, tokens.first(first_scored)).in1, held_.end());
  while (held_.size() < tokens.size()) {
    const size_t begin = held_.size();
    const size_t end = std::min(tokens.size(), begin + max_batch_);
    // A batch before the scored tokens gives one row too, which is written over.
    const size_t from = std::max(begin, first_scored);
    TARE_TRY(RunBatch(tokens.subspan(begin, end - begin), end > from ? end - from : 1,
                      logits_.data() + (from - first_scored) * vocabulary_));
  }
  return std::span<const float>(logits_);
}

Status Decoder::RunBatch(std::span<const int32_t> tokens, size_t rows, float* logits) {
  positions_.resize(tokens.size());
  std::iota(positions_.begin(), positions_.end(), held_.size());
  picks_.resize(rows);
  std::iota(picks_.begin(), picks_.end(), tokens.size() - rows);
  TARE_TRY(StatusOf(session_.Resize({Dims({tokens.size()}), Dims({tokens.size()}), Dims({rows})}).error()));
  const tare_output output = Out(std::span(logits, rows * vocabulary_));
  TARE_TRY(StatusOf(session_.Run({In(tokens), In(positions_), In(picks_)}, {output}).error()));
  held_.insert(held_.end(), tokens.begin(), tokens.end());
  return {};
}

}  // namespace tare::text
