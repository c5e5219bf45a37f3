#pragma once

#include <functional>
#include <span>
#include <vector>

#include "runtime/text/forward.h"

namespace tare::text {

// A session of a language model, and the tokens whose keys and values it holds. Callers give whole sequences, and this
// decides which tokens to run, and in what batches.
class Decoder {
 public:
  // `imported_limit` gives the context limit of an imported model. An exported one is asked for its own.
  static Result<Decoder> Open(tare_context* context, const tare_model* model, const tare_session_options* options,
                              const std::function<Result<size_t>()>& imported_limit);

  const tare_session* session() const { return session_.get(); }
  size_t vocabulary() const { return signature_.vocabulary; }
  size_t context_limit() const { return context_limit_; }
  size_t max_batch() const { return max_batch_; }
  // Those that the model itself names.
  std::span<const int32_t> stop_tokens() const { return stop_tokens_; }

  // Of the last `rows` tokens. Valid until the next call.
  Result<std::span<const float>> Logits(std::span<const int32_t> tokens, size_t rows);
  Status Reset();

 private:
  // What the method keeps of earlier runs.
  enum class Memory {
    kKvCache,    // a run may start at any position that was reached
    kRecurrent,  // a run may start only where the last one ended
    kNone,       // each run takes the sequence from its start
  };

  Status ReadExported(tare_context* context, const tare_model* model);
  // Forgets what is held beyond the start that it shares with `tokens`, or all of it if the method cannot go back.
  Status Rewind(std::span<const int32_t> tokens);
  // Runs the tokens that follow the held ones. `logits` has room for the rows of the last.
  Status Extend(std::span<const int32_t> tokens, std::span<float> logits);

  Session session_;
  Signature signature_;
  ForwardPass forward_;
  Memory memory_ = Memory::kKvCache;
  size_t max_batch_ = 0;
  size_t context_limit_ = 0;
  std::vector<int32_t> stop_tokens_;
  std::vector<int32_t> held_;
  bool state_is_known_ = true;  // false after a failure, which may have left it half written
  std::vector<float> logits_;
};

}  // namespace tare::text
