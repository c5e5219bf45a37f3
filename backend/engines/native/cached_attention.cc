#include "backend/engines/native/kv_cache.h"
#include "backend/engines/native/paged_attention.h"
#include "backend/engines/native/parallel.h"
#include "backend/engines/native/sequence.h"

namespace tare::native {
namespace {

using kernels::kPageTokens;

// A few microseconds of work.
constexpr size_t kStoreTaskValues = 2 << 10;

class CachedAttentionStep final : public Step {
 public:
  CachedAttentionStep(const kernels::KernelSet& set, const StepContext& context)
      : kernels_(set.decoder),
        node_(*context.nodes[0]),
        size_(node_.get<Heads>().size),
        pool_(context.pool),
        keys_(context.graph.input(node_, 1).shape),
        cache_(StateOf<KvCache>(context, node_.get<Heads>(), keys_[1] / size_, keys_[0])) {}

  Result<size_t> Reshape(std::span<const Shape> shapes) override {
    tokens_ = shapes[node_.inputs[0]][0];
    heads_ = shapes[node_.inputs[1]][1] / size_;
    // A KV cache with another number of heads cannot be reused.
    if (cache_.kv_heads() != heads_) cache_ = KvCache(node_.get<Heads>(), heads_, keys_[0]);
    const size_t query_heads = shapes[node_.inputs[0]][1] / size_;
    attention_ = PagedAttention(kernels_, {tokens_, query_heads, heads_, size_, node_.get<Heads>().window}, pool_);
    return attention_.scratch_bytes();
  }

  Status Run(std::span<std::byte* const> addresses, std::byte* scratch, bool) override {
    if (tokens_ == 0) return {};
    TARE_ASSIGN(const size_t start,
                FirstPosition({AddressOf<int32_t>(addresses, node_.inputs[3]), tokens_}, cache_.tokens()));
    TARE_TRY(CatchOutOfMemory([&] {
      attention_.Reserve(start + tokens_);
      return cache_.Replace(start, tokens_);
    }));
    StoreTokens(AddressOf<float>(addresses, node_.inputs[1]), AddressOf<float>(addresses, node_.inputs[2]), start);
    attention_.Run(AddressOf<float>(addresses, node_.inputs[0]), cache_.blocks(), start, scratch,
                   AddressOf<float>(addresses, node_.outputs[0]));
    return {};
  }

 private:
  // Each thread takes whole heads, which are the ones that it will attend to.
  void StoreTokens(const float* keys, const float* values, size_t start) const {
    ParallelRanges(pool_, heads_, 1 + kStoreTaskValues / (tokens_ * size_), [&](size_t first, size_t count) {
      for (size_t token = 0; token < tokens_; ++token) {
        std::byte* block = cache_.blocks()[(start + token) / kPageTokens];
        for (size_t head = first; head < first + count; ++head) {
          const size_t at = (token * heads_ + head) * size_;
          kernels_.store_token(keys + at, values + at, size_, (start + token) % kPageTokens,
                               block + head * kernels::PageBytes(size_));
        }
      }
    });
  }

  const kernels::DecoderKernels& kernels_;
  const Node& node_;
  const size_t size_;  // of a head
  pthreadpool_t pool_;
  const Shape keys_;  // at their largest
  KvCache& cache_;
  PagedAttention attention_;
  size_t tokens_ = 0;
  size_t heads_ = 0;  // of keys and values
};

}  // namespace

std::unique_ptr<Step> BindCachedAttention(const kernels::KernelSet& set, const StepContext& context) {
  return std::make_unique<CachedAttentionStep>(set, context);
}

}  // namespace tare::native
