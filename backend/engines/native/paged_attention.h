// Causal attention over pages of keys and values, spread over a thread pool.
#pragma once

#include <pthreadpool.h>

#include <vector>

#include "kernels/decoder_kernels.h"

namespace tare {

// In prefill, threads take bands of tokens. In decode, they take segments of the one token's keys, as in flash
// decoding. A token's result has the same bits either way, whatever the pool.
class PagedAttention {
 public:
  struct Sizes {
    size_t tokens, query_heads, kv_heads, head_size;
    size_t window = 0;  // how many keys a token sees. 0: all so far
  };

  PagedAttention() = default;
  PagedAttention(const kernels::DecoderKernels& kernels, const Sizes& sizes, pthreadpool_t pool);

  size_t scratch_bytes() const;

  // Must precede a run whose last token sees this many keys. It may allocate.
  void Reserve(size_t keys);

  // Queries and output are [tokens, query heads, head size]. A block holds a page for each KV head. The first token
  // is at position `start`.
  void Run(const float* queries, const std::byte* const* blocks, size_t start, std::byte* scratch, float* output);

 private:
  // The query rows of some tokens that share one KV head, with a thread's scratch.
  class Band;

  void RunBands(const float* queries, const std::byte* const* blocks, size_t start, float* scratch,
                float* output) const;
  void RunSegments(const float* queries, const std::byte* const* blocks, size_t start, float* scratch, float* output);
  void WriteOutput(const float* partials, size_t head, size_t first_token, size_t tokens, float* output) const;

  // The first segment with a key that the token at `position` attends to.
  size_t FirstSegment(size_t position) const {
    return kernels::HiddenKeys(position + 1, sizes_.window) / kernels::kSegmentTokens;
  }
  size_t token_rows() const { return sizes_.query_heads / sizes_.kv_heads; }
  size_t partial_floats(size_t tokens) const {
    return tokens * token_rows() * kernels::PartialFloats(sizes_.head_size);
  }
  // Where one token's rows for one KV head begin, in the queries or the output.
  size_t Offset(size_t token, size_t head) const {
    return (token * sizes_.kv_heads + head) * token_rows() * sizes_.head_size;
  }

  const kernels::DecoderKernels* kernels_ = nullptr;
  Sizes sizes_ = {};
  pthreadpool_t pool_ = nullptr;
  size_t band_tokens_ = 0;
  size_t thread_floats_ = 0;             // of scratch
  std::vector<float> segment_partials_;  // of one token: [key heads, segments, rows, PartialFloats]
};

}  // namespace tare
