#pragma once

// Callers give the whole sequence at each call, and never manage the KV cache. The decoder compares the sequence with
// the tokens that are cached, reuses the common prefix, and runs only the rest. So editing, regenerating and trimming a
// chat need no calls of their own, and cannot leave the cache out of step with the text.

#include <atomic>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "backend/base/bytes.h"
#include "runtime/text/forward.h"

namespace tare::text {

// A session of a language model, and the tokens that are in its KV cache.
class Decoder {
 public:
  // Told how many of the tokens that must be run are done. Returning false cancels.
  using Progress = std::function<bool(uint64_t done, uint64_t total)>;

  // `imported_limit` gives the context limit of an imported model. An exported one is asked for its own.
  static Result<Decoder> Open(tare_context* context, const tare_model* model, const tare_session_options* options,
                              const std::function<Result<size_t>()>& imported_limit);

  const tare_session* session() const { return session_.get(); }
  size_t vocabulary() const { return signature_.vocabulary; }
  size_t context_limit() const { return context_limit_; }
  size_t max_batch() const { return max_batch_; }
  // The stop tokens that the model itself names, as opposed to its tokenizer.
  std::span<const int32_t> stop_tokens() const { return stop_tokens_; }
  size_t held_tokens() const { return held_.size(); }
  // How many tokens the last call of Logits found in the KV cache.
  size_t reused_tokens() const { return reused_tokens_; }

  // Lowers the limit. `overflow` is the error for a sequence past it.
  void LimitContext(size_t tokens, Code overflow);

  // Forgets an earlier Cancel, and the timings.
  void BeginCall();
  // From any thread. Logits fails with kCancelled, within one step of a run.
  void Cancel() { *is_cancelled_ = true; }
  // The logits of the last `rows` tokens. The caller may read and change them until the next call.
  Result<std::span<float>> Logits(std::span<const int32_t> tokens, size_t rows, const Progress& progress = {});
  Status Reset();

  Status SaveState(const char* path, Bytes note);
  // After a failure nothing is held. `note` is set if it is intact, even then.
  Status RestoreState(const char* path, Bytes& note);

 private:
  // What the method keeps of earlier runs.
  enum class Memory {
    kKvCache,    // a run may start at any position that was reached
    kRecurrent,  // a run may start only where the last one ended
    kNone,       // each run takes the sequence from its start
  };

  Status ReadExported(tare_context* context, const tare_model* model);
  // Drops the cached tokens after their common prefix with `tokens`, and more if the method cannot resume from there.
  // The sequence is to reach `length`.
  Status Rewind(std::span<const int32_t> tokens, size_t length);
  // Runs the tokens that follow the held ones. `logits` has room for the rows of the last.
  Status Extend(std::span<const int32_t> tokens, std::span<float> logits);
  // Whether to go on, when this share of the batch that is running is done.
  bool Report(double share_of_batch);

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
  Code overflow_ = Code::kUnsupported;
  std::unique_ptr<std::atomic<bool>> is_cancelled_ = std::make_unique<std::atomic<bool>>();  // so that this can move

  // The progress of the latest call of Logits.
  const Progress* progress_ = nullptr;  // during the call
  size_t length_ = 0, reused_tokens_ = 0, batch_tokens_ = 0;
  std::optional<uint64_t> reported_tokens_;
};

}  // namespace tare::text
