#include "backend/engines/native/kv_cache.h"

#include "backend/engines/native/sequence.h"

namespace tare::native {

using kernels::DivideRoundingUp;
using kernels::kPageTokens;
using kernels::kSegmentTokens;

KvCache::KvCache(const Heads& heads, size_t kv_heads, size_t max_batch)
    : heads_(heads), kv_heads_(kv_heads), max_batch_(max_batch) {}

size_t KvCache::block_bytes() const { return kv_heads_ * kernels::PageBytes(heads_.size); }

size_t KvCache::FirstNeeded(size_t position) const {
  return kernels::HiddenKeys(position + 1, heads_.window) / kSegmentTokens * kSegmentTokens;
}

Status KvCache::Hold(size_t first, size_t end) {
  const size_t pages = DivideRoundingUp(end, kPageTokens);
  for (size_t page = first_held_ / kPageTokens; page < std::min(first / kPageTokens, blocks_.size()); ++page) {
    blocks_[page] = {};
    starts_[page] = nullptr;
  }
  const size_t first_new = first < first_held_ ? 0 : std::min(blocks_.size(), pages);
  first_held_ = first;
  starts_.resize(pages);
  blocks_.resize(first_new);
  blocks_.resize(std::max(first_new, first / kPageTokens));
  while (blocks_.size() < pages) {
    TARE_ASSIGN(Block block, Block::Allocate(block_bytes()));
    starts_[blocks_.size()] = block.data();
    blocks_.push_back(std::move(block));
  }
  return {};
}

Status KvCache::Replace(size_t start, size_t count) {
  if (start + count > heads_.capacity)
    return Unsupported("the context is full, at its limit of ", heads_.capacity, " tokens");
  if (PlanSequence(start, start + count) != start) return CannotResume(start, 0);
  tokens_ = start;
  const size_t earliest_start = std::min(start, start + count - std::min(start + count, kMinRewindTokens));
  TARE_TRY(Hold(start == 0 ? 0 : std::max(first_held_, FirstNeeded(earliest_start)), start + count));
  tokens_ += count;
  return {};
}

size_t KvCache::PlanSequence(size_t shared, size_t /*length*/) {
  const size_t start = std::min(shared, tokens_);
  return FirstNeeded(start) >= first_held_ ? start : 0;
}

uint64_t KvCache::MaxBytes(size_t tokens) const {
  const uint64_t in_window = uint64_t{heads_.window} + std::max(kMinRewindTokens, max_batch_) + kSegmentTokens;
  const uint64_t held = std::min<uint64_t>({tokens, heads_.capacity, heads_.window != 0 ? in_window : tokens});
  return uint64_t{DivideRoundingUp(held, kPageTokens)} * block_bytes();
}

// The count of tokens, the first that is held, and then the blocks.
Status KvCache::Save(const StateWriter& write) const {
  TARE_TRY(write(BytesOf(std::array<uint64_t, 2>{tokens_, first_held_})));
  for (size_t page = first_held_ / kPageTokens; page < DivideRoundingUp(tokens_, kPageTokens); ++page)
    TARE_TRY(write(blocks_[page].bytes()));
  return {};
}

Status KvCache::Restore(const StateReader& read) {
  TARE_ASSIGN(const uint64_t tokens, ReadStateField<uint64_t>(read));
  TARE_ASSIGN(const uint64_t first, ReadStateField<uint64_t>(read));
  if (tokens > heads_.capacity || first % kSegmentTokens != 0 || first > FirstNeeded(tokens)) return DamagedState();
  // A block at a time, so that a wrong count runs into the end of the file and not of the memory.
  for (size_t end = first + kPageTokens; end < tokens + kPageTokens; end += kPageTokens) {
    TARE_TRY(Hold(first, end));
    TARE_TRY(read(blocks_.back().bytes()));
  }
  tokens_ = tokens;
  return {};
}

}  // namespace tare::native
