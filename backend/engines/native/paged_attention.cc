#include "backend/engines/native/paged_attention.h"

#include <cmath>
#include <cstring>

#include "backend/engines/native/parallel.h"

namespace tare {
namespace {

using kernels::DivideRoundingUp;
using kernels::kSegmentTokens;

// Enough to hide the widening of the keys and values, which is repeated for each band.
constexpr size_t kBandRows = 96;
// A few microseconds of work.
constexpr size_t kTaskProducts = 32 << 10;
constexpr size_t kLineFloats = kernels::kLineBytes / sizeof(float);

size_t InWholeLines(size_t floats) { return DivideRoundingUp(floats, kLineFloats) * kLineFloats; }

}  // namespace

// A thread's scratch is the kernel's, the scaled queries, and two sets of partials.
class PagedAttention::Band {
 public:
  Band(const PagedAttention& attention, const std::byte* const* blocks, float* scratch)
      : attention_(attention), blocks_(blocks), scratch_(scratch) {}

  void Load(const float* queries, size_t head, size_t first_token, size_t tokens, size_t start) {
    const size_t size = attention_.sizes_.head_size, token_rows = attention_.token_rows(), rows = tokens * token_rows;
    float* const scaled = scratch_ + kernels::SegmentScratchFloats(rows, size);
    const float scale = 1 / std::sqrt(static_cast<float>(size));
    for (size_t token = 0; token < tokens; ++token) {
      const float* from = queries + attention_.Offset(first_token + token, head);
      for (size_t i = 0; i < token_rows * size; ++i) scaled[token * token_rows * size + i] = from[i] * scale;
    }
    args_ = {.queries = scaled,
             .rows = rows,
             .token_rows = token_rows,
             .head_size = size,
             .pages = blocks_,
             .page_offset = head * kernels::PageBytes(size),
             .first_token_keys = start + first_token + 1,
             .window = attention_.sizes_.window,
             .scratch = scratch_};
    spare_ = scaled + InWholeLines(rows * size);
  }

  void Attend(size_t segment, float* partials) {
    args_.first_key = segment * kSegmentTokens;
    args_.partials = partials;
    attention_.kernels_->attend_segment(args_);
  }

  // Gives the partials of all the segments.
  const float* AttendToAll() {
    const size_t tokens = args_.rows / args_.token_rows;
    float *const merged = spare_, *const latest = merged + InWholeLines(attention_.partial_floats(tokens));
    const size_t first = attention_.FirstSegment(args_.first_token_keys - 1);
    Attend(first, merged);
    for (size_t segment = first + 1; segment * kSegmentTokens < args_.first_token_keys + tokens - 1; ++segment) {
      Attend(segment, latest);
      attention_.kernels_->merge_segment(latest, args_.rows, args_.head_size, merged);
    }
    return merged;
  }

 private:
  const PagedAttention& attention_;
  const std::byte* const* blocks_;
  float* scratch_;
  float* spare_ = nullptr;
  kernels::SegmentArgs args_ = {};
};

PagedAttention::PagedAttention(const kernels::DecoderKernels& kernels, const Sizes& sizes, pthreadpool_t pool)
    : kernels_(&kernels), sizes_(sizes), pool_(pool) {
  if (sizes.tokens == 0) return;
  // Even bands, and one for each thread if the heads are too few.
  const size_t bands = std::max(DivideRoundingUp(sizes.tokens * token_rows(), kBandRows),
                                DivideRoundingUp(Threads(pool), sizes.kv_heads));
  band_tokens_ = DivideRoundingUp(sizes.tokens, bands);
  const size_t rows = band_tokens_ * token_rows();
  thread_floats_ = kernels::SegmentScratchFloats(rows, sizes.head_size) + InWholeLines(rows * sizes.head_size) +
                   2 * InWholeLines(partial_floats(band_tokens_));
}

size_t PagedAttention::scratch_bytes() const { return Threads(pool_) * thread_floats_ * sizeof(float); }

void PagedAttention::Reserve(size_t keys) {
  if (sizes_.tokens == 1 && keys > kSegmentTokens)
    segment_partials_.resize(sizes_.kv_heads * (DivideRoundingUp(keys, kSegmentTokens) - FirstSegment(keys - 1)) *
                             partial_floats(1));
}

void PagedAttention::Run(const float* queries, const std::byte* const* blocks, size_t start, std::byte* scratch,
                         float* output) {
  if (sizes_.tokens == 1 && start >= kSegmentTokens) {
    RunSegments(queries, blocks, start, reinterpret_cast<float*>(scratch), output);
  } else if (sizes_.tokens != 0) {
    RunBands(queries, blocks, start, reinterpret_cast<float*>(scratch), output);
  }
}

// The unit of work is one band of one KV head, in order of head.
void PagedAttention::RunBands(const float* queries, const std::byte* const* blocks, size_t start, float* scratch,
                              float* output) const {
  const size_t bands = DivideRoundingUp(sizes_.tokens, band_tokens_);
  const size_t unit_products =
      2 * band_tokens_ * token_rows() * sizes_.head_size * (start + sizes_.tokens / 2 + kernels::kPageTokens);
  const auto run_units = [&](size_t first, size_t count, size_t thread) {
    Band band(*this, blocks, scratch + thread * thread_floats_);
    for (size_t unit = first; unit < first + count; ++unit) {
      const size_t head = unit / bands, first_token = unit % bands * band_tokens_;
      const size_t tokens = std::min(band_tokens_, sizes_.tokens - first_token);
      band.Load(queries, head, first_token, tokens, start);
      WriteOutput(band.AttendToAll(), head, first_token, tokens, output);
    }
  };
  ParallelRanges(pool_, sizes_.kv_heads * bands, 1 + kTaskProducts / unit_products, run_units);
}

// The unit of work is one segment of one KV head, in order of head.
void PagedAttention::RunSegments(const float* queries, const std::byte* const* blocks, size_t start, float* scratch,
                                 float* output) {
  const size_t first_segment = FirstSegment(start), segments = start / kSegmentTokens + 1 - first_segment;
  const auto partials = [&](size_t unit) { return segment_partials_.data() + unit * partial_floats(1); };
  ParallelRanges(pool_, sizes_.kv_heads * segments, 1, [&](size_t first, size_t count, size_t thread) {
    Band band(*this, blocks, scratch + thread * thread_floats_);
    for (size_t unit = first; unit < first + count; ++unit) {
      band.Load(queries, unit / segments, 0, 1, start);
      band.Attend(first_segment + unit % segments, partials(unit));
    }
  });
  for (size_t head = 0; head < sizes_.kv_heads; ++head) {
    float* const merged = partials(head * segments);
    for (size_t segment = 1; segment < segments; ++segment)
      kernels_->merge_segment(partials(head * segments + segment), token_rows(), sizes_.head_size, merged);
    WriteOutput(merged, head, 0, 1, output);
  }
}

void PagedAttention::WriteOutput(const float* partials, size_t head, size_t first_token, size_t tokens,
                                 float* output) const {
  const size_t size = sizes_.head_size;
  for (size_t row = 0; row < tokens * token_rows(); ++row, partials += kernels::PartialFloats(size)) {
    kernels::SoftmaxTotals totals;
    std::memcpy(&totals, partials + size, sizeof(totals));
    const float share = 1 / totals.sum;
    float* to = output + Offset(first_token + row / token_rows(), head) + row % token_rows() * size;
    for (size_t i = 0; i < size; ++i) to[i] = partials[i] * share;
  }
}

}  // namespace tare
