#include "runtime/text/forward.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "backend/base/bytes.h"
#include "kernels/float16.h"
#include "runtime/text/calls.h"

namespace tare::text {
namespace {

void ToFloats(tare_type type, Bytes from, std::span<float> to) {
  if (type == TARE_FP32) {
    std::memcpy(to.data(), from.data(), to.size_bytes());
    return;
  }
  for (size_t i = 0; i < to.size(); ++i) {
    const auto bits = LoadUnaligned<uint16_t>(from, i * sizeof(uint16_t));
    to[i] = type == TARE_FP16 ? Fp16ToFloat(bits) : Bf16ToFloat(bits);
  }
}

}  // namespace

Status ForwardPass::Run(Session& session, std::span<const int32_t> tokens, size_t position, std::span<float> logits) {
  return signature_.inputs == Signature::Inputs::kImported ? RunImported(session, tokens, position, logits)
                                                           : RunExported(session, tokens, position, logits);
}

Status ForwardPass::RunImported(Session& session, std::span<const int32_t> tokens, size_t position,
                                std::span<float> logits) {
  const size_t rows = logits.size() / signature_.vocabulary;
  positions_.resize(tokens.size());
  std::iota(positions_.begin(), positions_.end(), position);
  picks_.resize(rows);
  std::iota(picks_.begin(), picks_.end(), tokens.size() - rows);
  TARE_TRY(StatusOf(session.Resize({Dims({tokens.size()}), Dims({tokens.size()}), Dims({rows})})));
  return StatusOf(session.Run({In(tokens), In(positions_), In(picks_)}, {Out(logits)}));
}

Status ForwardPass::RunExported(Session& session, std::span<const int32_t> tokens, size_t position,
                                std::span<float> logits) {
  // Padding goes at the end, where causal attention hides it from the real tokens.
  const size_t length = signature_.fixed_length ? signature_.max_tokens : tokens.size();
  wide_tokens_.assign(tokens.begin(), tokens.end());
  wide_tokens_.resize(length);
  wide_positions_.resize(signature_.inputs == Signature::Inputs::kPositions ? length : 1);
  std::iota(wide_positions_.begin(), wide_positions_.end(), position);
  const size_t input_count = signature_.inputs == Signature::Inputs::kTokensOnly ? 1 : 2;
  const std::array shapes = {Dims({1, length}), Dims({wide_positions_.size()})};
  const std::array inputs = {In(wide_tokens_), In(wide_positions_)};
  TARE_TRY(StatusOf(session.Resize(std::span(shapes).first(input_count))));

  const bool gives_all = signature_.rows == Signature::Rows::kAll;
  const size_t row_bytes = signature_.vocabulary * (signature_.logit_type == TARE_FP32 ? 4 : 2);
  const size_t bytes = (gives_all ? length : 1) * row_bytes;
  if (const size_t given = tare_session_output(session.get(), 0)->bytes; given != bytes) {
    return Unsupported("the method gives ", given, " bytes of logits for ", length, " token(s), and not ", bytes);
  }
  const bool in_place = signature_.logit_type == TARE_FP32 && bytes == logits.size_bytes();
  if (!in_place) output_.resize(bytes);
  TARE_TRY(StatusOf(session.Run(std::span(inputs).first(input_count), {in_place ? Out(logits) : Out(output_)})));
  if (in_place) return {};
  const size_t first_row = gives_all ? tokens.size() - logits.size() / signature_.vocabulary : 0;
  ToFloats(signature_.logit_type, Bytes(output_).subspan(first_row * row_bytes), logits);
  return {};
}

}  // namespace tare::text
