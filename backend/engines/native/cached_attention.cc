#include "backend/engines/native/paged_attention.h"
#include "backend/engines/native/parallel.h"
#include "backend/engines/native/steps.h"

namespace tare::native {
namespace {

using kernels::kPageTokens;

// A few microseconds of work.
constexpr size_t kStoreTaskValues = 2 << 10;

// One layer's keys and values. A block holds a page for each head, and is allocated when its first token arrives.
struct KeyValueCache {
  std::vector<Block> blocks;
  std::vector<const std::byte*> starts;  // of the blocks
  size_t block_bytes = 0;
  size_t tokens = 0;

  Status MakeRoomFor(size_t total_tokens) {
    const size_t wanted = kernels::DivideRoundingUp(total_tokens, kPageTokens);
    if (blocks.size() > wanted) blocks.resize(wanted);
    starts.resize(wanted);
    while (blocks.size() < wanted) {
      TARE_ASSIGN(Block block, Block::Allocate(block_bytes));
      starts[blocks.size()] = block.data();
      blocks.push_back(std::move(block));
    }
    return {};
  }
};

class CachedAttentionStep final : public Step {
 public:
  CachedAttentionStep(const kernels::KernelSet& set, const StepContext& context)
      : kernels_(set.decoder), node_(*context.nodes[0]), size_(node_.get<Heads>().size), pool_(context.pool) {
    if (*context.state == nullptr) *context.state = std::make_shared<KeyValueCache>();
    cache_ = static_cast<KeyValueCache*>(context.state->get());
  }

  Result<size_t> Reshape(std::span<const Shape> shapes) override {
    tokens_ = shapes[node_.inputs[0]][0];
    heads_ = shapes[node_.inputs[1]][1] / size_;
    // Keys of another width are of no use.
    const size_t block_bytes = heads_ * kernels::PageBytes(size_);
    if (cache_->block_bytes != block_bytes) *cache_ = {.block_bytes = block_bytes};
    attention_ = PagedAttention(kernels_, {tokens_, shapes[node_.inputs[0]][1] / size_, heads_, size_}, pool_);
    return attention_.scratch_bytes();
  }

  Status Run(std::span<std::byte* const> addresses, std::byte* scratch, bool) override {
    if (tokens_ == 0) return {};
    TARE_ASSIGN(const size_t start, FirstPosition({AddressOf<int32_t>(addresses, node_.inputs[3]), tokens_}));
    cache_->tokens = start;
    TARE_TRY(CatchOutOfMemory([&] {
      attention_.Reserve(start + tokens_);
      return cache_->MakeRoomFor(start + tokens_);
    }));
    StoreTokens(AddressOf<float>(addresses, node_.inputs[1]), AddressOf<float>(addresses, node_.inputs[2]), start);
    cache_->tokens += tokens_;
    attention_.Run(AddressOf<float>(addresses, node_.inputs[0]), cache_->starts.data(), start, scratch,
                   AddressOf<float>(addresses, node_.outputs[0]));
    return {};
  }

 private:
  // A run may go on where the last one ended, or go back and replace what followed.
  Result<size_t> FirstPosition(std::span<const int32_t> positions) const {
    const auto start = static_cast<size_t>(positions[0]);
    if (start > cache_->tokens) {
      return BadArgument("the first position is ", positions[0], ", but must be from 0 to ", cache_->tokens);
    }
    for (size_t i = 0; i < positions.size(); ++i) {
      if (static_cast<size_t>(positions[i]) != start + i) return BadArgument("positions must count up by one");
    }
    const size_t capacity = node_.get<Heads>().capacity;
    if (start + tokens_ > capacity) return Unsupported("the context is full, at its limit of ", capacity, " tokens");
    return start;
  }

  // Each thread takes whole heads, which are the ones that it will attend to.
  void StoreTokens(const float* keys, const float* values, size_t start) const {
    ParallelRanges(pool_, heads_, 1 + kStoreTaskValues / (tokens_ * size_), [&](size_t first, size_t count) {
      for (size_t token = 0; token < tokens_; ++token) {
        std::byte* block = cache_->blocks[(start + token) / kPageTokens].data();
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
  KeyValueCache* cache_;
  PagedAttention attention_;
  size_t tokens_ = 0;
  size_t heads_ = 0;  // of keys and values
};

}  // namespace

std::unique_ptr<Step> BindCachedAttention(const kernels::KernelSet& set, const StepContext& context) {
  return std::make_unique<CachedAttentionStep>(set, context);
}

}  // namespace tare::native
