#include "backend/compiler/source_ledger.h"

namespace tare {

struct SourceLedger::Meter {
  struct Counts {
    uint64_t read = 0;
    uint64_t held = 0;
  };

  std::mutex mutex;
  std::vector<Counts> by_constant;
  uint64_t held = 0;
  uint64_t peak = 0;
};

class SourceLedger::MeteredSource final : public Source {
 public:
  MeteredSource(std::shared_ptr<const Source> source, std::shared_ptr<Meter> meter, size_t constant)
      : source_(std::move(source)), meter_(std::move(meter)), constant_(constant) {}

  bool reads_in_slices() const override { return source_->reads_in_slices(); }

  Result<SharedBytes> Read(uint64_t offset, uint64_t size) const override {
    TARE_ASSIGN(SharedBytes bytes, source_->Read(offset, size));
    const auto loan = std::make_shared<Loan>(std::move(bytes), meter_, constant_);
    return SharedBytes{loan->bytes.bytes, loan};
  }

 private:
  struct Loan {
    Loan(SharedBytes lent, std::shared_ptr<Meter> lender, size_t index)
        : bytes(std::move(lent)), meter(std::move(lender)), constant(index) {
      const std::lock_guard guard(meter->mutex);
      meter->by_constant[constant].read += bytes.bytes.size();
      meter->by_constant[constant].held += bytes.bytes.size();
      meter->held += bytes.bytes.size();
      meter->peak = std::max(meter->peak, meter->held);
    }
    ~Loan() {
      const std::lock_guard guard(meter->mutex);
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

SourceLedger::SourceLedger(std::vector<Constant>& constants)
    : meter_(std::make_shared<Meter>()), accounts_(constants.size()) {
  meter_->by_constant.resize(constants.size());
  for (size_t i = 0; i < constants.size(); ++i) {
    auto source = std::make_shared<MeteredSource>(std::move(constants[i].source), meter_, i);
    accounts_[i].constant = constants[i];
    accounts_[i].constant.source = std::move(source);
  }
}

void SourceLedger::Expect(std::span<const ConstantSlice> slices) {
  for (const ConstantSlice& slice : slices) {
    Account& account = accounts_[slice.constant];
    if (account.expected_reads++ == 0 && account.constant.recipe != nullptr) Expect(account.constant.recipe->inputs);
  }
}

void SourceLedger::ReleaseUnexpected() {
  for (Account& account : accounts_) {
    if (account.expected_reads == 0) account.constant.source.reset();
  }
}

Result<SharedBytes> SourceLedger::Compute(const Recipe& recipe) {
  TARE_ASSIGN(const std::vector<SharedBytes> inputs, Read(recipe.inputs));
  TARE_ASSIGN(Block result, recipe.compute(inputs));
  FinishReads(recipe.inputs, finished_jobs_ + 1);
  return std::move(result).Share();
}

// Unchecked bytes from one damaged download would poison the cache for the good file.
Result<SharedBytes> SourceLedger::ReadChecked(Account& account, const ConstantSlice& slice) {
  const Constant& constant = account.constant;
  const std::lock_guard guard(account.mutex);
  if (account.whole.owner != nullptr) return account.whole.Slice(slice.offset, slice.size);
  if (constant.recipe != nullptr) {
    TARE_ASSIGN(account.whole, Compute(*constant.recipe));
    return account.whole.Slice(slice.offset, slice.size);
  }
  if (slice.size == constant.size || !constant.source->reads_in_slices()) {
    ContentCheck check(constant.hash);
    TARE_ASSIGN(const SharedBytes whole, constant.source->Read(constant.offset, constant.size));
    check.Add(whole.bytes);
    TARE_TRY(check.Finish());
    if (slice.size != constant.size) account.whole = whole;
    return whole.Slice(slice.offset, slice.size);
  }
  if (!account.checked) {
    TARE_TRY(CheckContents(constant));
    account.checked = true;
  }
  return constant.source->Read(constant.offset + slice.offset, slice.size);
}

Result<std::vector<SharedBytes>> SourceLedger::Read(std::span<const ConstantSlice> slices) {
  std::vector<SharedBytes> buffers;
  for (const ConstantSlice& slice : slices) {
    Account& account = accounts_[slice.constant];
    TARE_ASSIGN(buffers.emplace_back(), ReadChecked(account, slice).In("'", account.constant.name, "'"));
  }
  return buffers;
}

void SourceLedger::FinishJob(std::span<const ConstantSlice> slices) { FinishReads(slices, ++finished_jobs_); }

void SourceLedger::FinishReads(std::span<const ConstantSlice> slices, uint64_t finished) {
  for (const ConstantSlice& slice : slices) {
    Account& account = accounts_[slice.constant];
    const std::lock_guard guard(account.mutex);
    if (--account.expected_reads != 0) continue;
    account.whole = {};
    account.constant.source.reset();
    account.released_after = finished;
  }
}

void SourceLedger::Report(Audit& audit) const {
  const std::lock_guard guard(meter_->mutex);
  for (size_t i = 0; i < accounts_.size(); ++i) {
    const Constant& constant = accounts_[i].constant;
    const uint64_t read = meter_->by_constant[i].read + constant.bytes_hashed, held = meter_->by_constant[i].held;
    audit.constants.push_back({.name = constant.name,
                               .bytes = constant.size,
                               .bytes_read = read,
                               .bytes_held = held,
                               .released_after = accounts_[i].released_after});
    audit.stats.source_bytes_read += read;
    audit.stats.hashed_bytes += constant.bytes_hashed;
    if (constant.named) audit.stats.named_bytes_read += read;
  }
  audit.stats.source_bytes_held = meter_->held;
  audit.stats.peak_source_bytes = meter_->peak;
}

}  // namespace tare
