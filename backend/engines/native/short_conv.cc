// A causal convolution over the last few tokens, channel by channel.

#include "backend/engines/native/parallel.h"
#include "backend/engines/native/sequence.h"

namespace tare::native {
namespace {

// A few microseconds of work.
constexpr size_t kConvTaskValues = 8 << 10;

// The inputs that later tokens need. Keeping all would outweigh the KV cache, so it keeps the latest ones in a ring,
// and a checkpoint of those before each kCheckpointTokens-th position.
class ConvHistory final : public StepState {
 public:
  static constexpr size_t kCheckpointTokens = 64;

  ConvHistory(size_t taps, size_t width) : lag_(taps - 1), width_(width) {}

  size_t tokens() const { return tokens_; }
  const float* Row(size_t position) const { return ring_[position % ring_rows()].data(); }

  // Forgets the tokens from `start` on, and makes the rows just before it readable.
  Status Rewind(size_t start) {
    if (const size_t possible = PlanSequence(start, start); possible != start) return CannotResume(start, possible);
    checkpoints_.resize(start / kCheckpointTokens * lag_);
    if (!RingServes(start)) {
      first_in_ring_ = start - std::min(start, lag_);
      for (size_t i = 0; i < start - first_in_ring_; ++i)
        ring_[(first_in_ring_ + i) % ring_rows()] = checkpoints_[checkpoints_.size() - lag_ + i];
    }
    tokens_ = start;
    return {};
  }

  void Append(const float* row) {
    ring_.resize(std::max(ring_.size(), tokens_ % ring_rows() + 1));
    ring_[tokens_ % ring_rows()].assign(row, row + width_);
    const size_t count = tokens_ + 1;
    first_in_ring_ = std::max(first_in_ring_, count - std::min(count, ring_rows()));
    for (size_t back = lag_; count % kCheckpointTokens == 0 && back > 0; --back)
      checkpoints_.push_back(ring_[(count - back) % ring_rows()]);
    tokens_ = count;
  }

  size_t PlanSequence(size_t shared, size_t /*length*/) override {
    const size_t start = std::min(shared, tokens_);
    return RingServes(start) ? start : start / kCheckpointTokens * kCheckpointTokens;
  }

  uint64_t MaxBytes(size_t tokens) const override {
    return (std::min(tokens, ring_rows()) + uint64_t{tokens} / kCheckpointTokens * lag_) * width_ * sizeof(float);
  }

  // The count of tokens, the checkpoints, and the last rows. A step back from there takes a checkpoint.
  Status Save(const StateWriter& write) const override {
    TARE_TRY(write(BytesOf(uint64_t{tokens_})));
    for (size_t i = 0; i < tokens_ / kCheckpointTokens * lag_; ++i)
      TARE_TRY(write(std::as_bytes(std::span(checkpoints_[i]))));
    for (size_t position = tokens_ - std::min(tokens_, lag_); position < tokens_; ++position)
      TARE_TRY(write(std::as_bytes(std::span(Row(position), width_))));
    return {};
  }

  Status Restore(const StateReader& read) override {
    TARE_ASSIGN(const uint64_t tokens, ReadStateField<uint64_t>(read));
    if (tokens > INT32_MAX) return DamagedState();
    const auto read_row = [&](std::vector<float>& row) {
      row.resize(width_);
      return read(std::as_writable_bytes(std::span(row)));
    };
    while (checkpoints_.size() < tokens / kCheckpointTokens * lag_) TARE_TRY(read_row(checkpoints_.emplace_back()));
    ring_.resize(ring_rows());
    first_in_ring_ = tokens - std::min<size_t>(tokens, lag_);
    for (tokens_ = first_in_ring_; tokens_ < tokens; ++tokens_) TARE_TRY(read_row(ring_[tokens_ % ring_rows()]));
    return {};
  }

 private:
  size_t ring_rows() const { return kMinRewindTokens + lag_; }
  bool RingServes(size_t start) const { return start - std::min(start, lag_) >= first_in_ring_; }

  const size_t lag_;  // how many earlier rows a token sees
  const size_t width_;
  std::vector<std::vector<float>> ring_, checkpoints_;
  size_t first_in_ring_ = 0;
  size_t tokens_ = 0;
};
static_assert(kMaxConvTaps <= ConvHistory::kCheckpointTokens);

class ShortConvStep final : public Step {
 public:
  explicit ShortConvStep(const StepContext& context)
      : node_(*context.nodes[0]),
        taps_(context.graph.input(node_, 1).shape[0]),
        width_(context.graph.input(node_, 1).shape[1]),
        history_(StateOf<ConvHistory>(context, taps_, width_)),
        pool_(context.pool) {}

  Result<size_t> Reshape(std::span<const Shape> shapes) override {
    if (shapes[node_.inputs[1]] != Shape{taps_, width_}) return BadArgument("its weights may not change their shape");
    tokens_ = shapes[node_.inputs[0]][0];
    return size_t{0};
  }

  Status Run(std::span<std::byte* const> addresses, std::byte*, bool) override {
    if (tokens_ == 0) return {};
    TARE_ASSIGN(const size_t start,
                FirstPosition({AddressOf<int32_t>(addresses, node_.inputs[2]), tokens_}, history_.tokens()));
    const float *x = AddressOf<float>(addresses, node_.inputs[0]),
                *weights = AddressOf<float>(addresses, node_.inputs[1]);
    float* y = AddressOf<float>(addresses, node_.outputs[0]);
    return CatchOutOfMemory([&]() -> Status {
      TARE_TRY(history_.Rewind(start));
      ParallelRanges(pool_, tokens_, 1 + kConvTaskValues / width_, [&](size_t first, size_t count) {
        for (size_t token = first; token < first + count; ++token)
          Convolve(x, weights, start, token, y + token * width_);
      });
      for (size_t token = 0; token < tokens_; ++token) history_.Append(x + token * width_);
      return {};
    });
  }

 private:
  // The last tap takes the token itself. Before position 0 there are zeros.
  void Convolve(const float* x, const float* weights, size_t start, size_t token, float* y) const {
    std::fill_n(y, width_, 0.0F);
    for (size_t back = std::min(taps_, start + token + 1); back-- > 0;) {
      const float* row = back <= token ? x + (token - back) * width_ : history_.Row(start + token - back);
      const float* tap = weights + (taps_ - 1 - back) * width_;
      for (size_t i = 0; i < width_; ++i) y[i] += row[i] * tap[i];
    }
  }

  const Node& node_;
  const size_t taps_, width_;
  ConvHistory& history_;
  pthreadpool_t pool_;
  size_t tokens_ = 0;
};

}  // namespace

std::unique_ptr<Step> BindShortConv(const kernels::KernelSet&, const StepContext& context) {
  return std::make_unique<ShortConvStep>(context);
}

}  // namespace tare::native
