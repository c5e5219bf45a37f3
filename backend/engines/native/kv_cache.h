#pragma once

#include <vector>

#include "backend/base/block.h"
#include "backend/engines/step_state.h"
#include "backend/graph/op.h"

namespace tare::native {

// One layer's paged KV cache. A block holds a page for each KV head, and is allocated when its first token arrives.
// With a sliding window, the blocks that no token will see again are freed.
class KvCache final : public StepState {
 public:
  // `max_batch` is the most tokens in a run.
  KvCache(const Heads& heads, size_t kv_heads, size_t max_batch);

  size_t tokens() const { return tokens_; }
  size_t kv_heads() const { return kv_heads_; }
  // By page. Those before the window may be null.
  std::byte* const* blocks() const { return starts_.data(); }

  // Forgets the tokens from `start` on, and makes room for `count` others there.
  Status Replace(size_t start, size_t count);

  size_t PlanSequence(size_t shared, size_t length) override;
  uint64_t MaxBytes(size_t tokens) const override;
  Status Save(const StateWriter& write) const override;
  Status Restore(const StateReader& read) override;

 private:
  size_t block_bytes() const;
  // The first key that the token at `position` attends to, rounded down to the start of its segment.
  size_t FirstNeeded(size_t position) const;
  // Allocates and frees blocks, to hold the tokens from `first` to `end`.
  Status Hold(size_t first, size_t end);

  Heads heads_;
  size_t kv_heads_, max_batch_;
  std::vector<Block> blocks_;
  std::vector<std::byte*> starts_;  // of the blocks
  size_t first_held_ = 0;           // a multiple of kSegmentTokens
  size_t tokens_ = 0;
};

}  // namespace tare::native
