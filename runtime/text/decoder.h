#pragma once

#include <span>
#include <vector>

#include "backend/base/status.h"
#include "tare/tare.hpp"

namespace tare::text {

// A session of a language model, and the tokens whose keys and values it holds. Its method takes int32 tokens [T],
// their positions [T] and the rows [R] to score, and gives fp32 logits [R, vocabulary].
class Decoder {
 public:
  static Result<Decoder> Open(tare_context* context, const tare_model* model, const tare_session_options* options,
                              size_t context_limit);

  const tare_session* session() const { return session_.get(); }
  size_t vocabulary() const { return vocabulary_; }
  size_t context_limit() const { return context_limit_; }

  // Of the last `rows` tokens. Valid until the next call.
  Result<std::span<const float>> Logits(std::span<const int32_t> tokens, size_t rows);
  void Reset() { held_.clear(); }

 private:
  Status RunBatch(std::span<const int32_t> tokens, size_t rows, float* logits);

  Session session_;
  size_t vocabulary_ = 0;
  size_t max_batch_ = 0;
  size_t context_limit_ = 0;
  std::vector<int32_t> held_;
  std::vector<int32_t> positions_;
  std::vector<int32_t> picks_;
  std::vector<float> logits_;
};

}  // namespace tare::text
