#include "backend/compiler/source_tracker.h"

namespace tare {

struct SourceTracker::Meter {
  struct Counts {
    uint64_t read = 0;
    uint64_t held = 0;
  };

  Mutex mutex;
  std::vector<Counts> by_constant TARE_GUARDED_BY(mutex);
  uint64_t held TARE_GUARDED_BY(mutex) = 0;
  uint64_t peak TARE_GUARDED_BY(mutex) = 0;
};

class SourceTracker::MeteredSource final : public Source {
 public:
  MeteredSource(std::shared_ptr<const Source> source, std::shared_ptr<Meter> meter, size_t constant)
      : source_(std::move(source)), meter_(std::move(meter)), constant_(constant) {}

  bool reads_in_slices() const override { return source_->reads_in_slices(); }

  Result<SharedBytes> Read(uint64_t offset, uint64_t size) const override {
    TARE_ASSIGN(SharedBytes bytes, source_->Read(offset, size));
    const auto buffer = std::make_shared<HeldBuffer>(std::move(bytes), meter_, constant_);
    return SharedBytes{buffer->bytes.bytes, buffer};
  }

 private:
  struct HeldBuffer {
    HeldBuffer(SharedBytes read, std::shared_ptr<Meter> shared_meter, size_t index)
        : bytes(std::move(read)), meter(std::move(shared_meter)), constant(index) {
      const MutexLock guard(meter->mutex);
      meter->by_constant[constant].read += bytes.bytes.size();
      meter->by_constant[constant].held += bytes.bytes.size();
      meter->held += bytes.bytes.size();
      meter->peak = std::max(meter->peak, meter->held);
    }
    ~HeldBuffer() {
      const MutexLock guard(meter->mutex);
      meter->by_constant[constant].held -= bytes.bytes.size();
      meter->held -= bytes.bytes.size();
    }

    SharedBytes bytes;
    std::shared_ptr<Meter> meter;
    size_t constant;
  };

  std::shared_ptr<const Source> source_;
  std::shared_ptr<Meter> meter_;
  size_t constant_;
};

SourceTracker::SourceTracker(std::vector<Constant>& constants)
    : meter_(std::make_shared<Meter>()), tracked_(constants.size()) {
  meter_->by_constant.resize(constants.size());
  for (size_t i = 0; i < constants.size(); ++i) {
    auto source = std::make_shared<MeteredSource>(std::move(constants[i].source), meter_, i);
    tracked_[i].constant = constants[i];
    tracked_[i].constant.source = std::move(source);
  }
}

void SourceTracker::Expect(std::span<const ConstantSlice> slices) {
  for (const ConstantSlice& slice : slices) {
    Tracked& tracked = tracked_[slice.constant];
    const MutexLock guard(tracked.mutex);
    if (tracked.expected_reads++ == 0 && tracked.constant.recipe != nullptr) Expect(tracked.constant.recipe->inputs);
  }
}

void SourceTracker::ReleaseUnexpected() {
  for (Tracked& tracked : tracked_) {
    const MutexLock guard(tracked.mutex);
    if (tracked.expected_reads == 0) tracked.constant.source.reset();
  }
}

Result<SharedBytes> SourceTracker::Compute(const Recipe& recipe) {
  TARE_ASSIGN(const std::vector<SharedBytes> inputs, Read(recipe.inputs));
  TARE_ASSIGN(Block result, recipe.compute(inputs));
  FinishReads(recipe.inputs, finished_jobs_ + 1);
  return std::move(result).Share();
}

// Unchecked bytes from one damaged download would poison the cache for the good file.
Result<SharedBytes> SourceTracker::ReadChecked(Tracked& tracked, const ConstantSlice& slice) {
  const Constant& constant = tracked.constant;
  const MutexLock guard(tracked.mutex);
  if (tracked.whole.owner != nullptr) return tracked.whole.Slice(slice.offset, slice.size);
  if (constant.recipe != nullptr) {
    TARE_ASSIGN(tracked.whole, Compute(*constant.recipe));
    return tracked.whole.Slice(slice.offset, slice.size);
  }
  if (slice.size == constant.size || !constant.source->reads_in_slices()) {
    ContentCheck check(constant.hash);
    TARE_ASSIGN(const SharedBytes whole, constant.source->Read(constant.offset, constant.size));
    check.Add(whole.bytes);
    TARE_TRY(check.Finish());
    if (slice.size != constant.size) tracked.whole = whole;
    return whole.Slice(slice.offset, slice.size);
  }
  if (!tracked.checked) {
    TARE_TRY(CheckContents(constant));
    tracked.checked = true;
  }
  return constant.source->Read(constant.offset + slice.offset, slice.size);
}

Result<std::vector<SharedBytes>> SourceTracker::Read(std::span<const ConstantSlice> slices) {
  std::vector<SharedBytes> buffers;
  for (const ConstantSlice& slice : slices) {
    Tracked& tracked = tracked_[slice.constant];
    TARE_ASSIGN(buffers.emplace_back(), ReadChecked(tracked, slice).In("'", tracked.constant.name, "'"));
  }
  return buffers;
}

void SourceTracker::FinishJob(std::span<const ConstantSlice> slices) { FinishReads(slices, ++finished_jobs_); }

void SourceTracker::FinishReads(std::span<const ConstantSlice> slices, uint64_t finished) {
  for (const ConstantSlice& slice : slices) {
    Tracked& tracked = tracked_[slice.constant];
    const MutexLock guard(tracked.mutex);
    if (--tracked.expected_reads != 0) continue;
    tracked.whole = {};
    tracked.constant.source.reset();
    tracked.released_after = finished;
  }
}

void SourceTracker::Report(Audit& audit) const {
  for (size_t i = 0; i < tracked_.size(); ++i) {
    const Tracked& tracked = tracked_[i];
    const Constant& constant = tracked.constant;
    const MutexLock guard(tracked.mutex);
    const MutexLock meter_guard(meter_->mutex);
    const uint64_t read = meter_->by_constant[i].read + constant.bytes_hashed, held = meter_->by_constant[i].held;
    audit.constants.push_back({.name = constant.name,
                               .bytes = constant.size,
                               .bytes_read = read,
                               .bytes_held = held,
                               .released_after = tracked.released_after});
    audit.stats.source_bytes_read += read;
    audit.stats.hashed_bytes += constant.bytes_hashed;
    if (constant.named) audit.stats.named_bytes_read += read;
  }
  const MutexLock guard(meter_->mutex);
  audit.stats.source_bytes_held = meter_->held;
  audit.stats.peak_source_bytes = meter_->peak;
}

}  // namespace tare
