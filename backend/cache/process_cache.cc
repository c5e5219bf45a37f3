#include "backend/cache/process_cache.h"

namespace tare::cache {

ProcessCache::ProcessCache(const CacheOptions& options, std::unique_ptr<CacheFile> file, std::string fallback_reason)
    : options_(options),
      file_(std::move(file)),
      fallback_reason_(std::move(fallback_reason)),
      read_ahead_({}, [this] { (void)CatchOutOfMemory([this] { return file_->ReadAhead(), Status(); }); }),
      syncer_(options.commit_delay, [this] { (void)CatchOutOfMemory([this] { return file_->Sync(); }); }) {}

ProcessCache::~ProcessCache() {
  if (has_changed_) (void)Commit();
}

ProcessCache::Entry ProcessCache::Find(const Digest& key, EntryUse use) {
  if (Entry live = live_.Find(key); live != nullptr || file_ == nullptr) return live;
  std::optional<CacheEntry> found = file_->Find(key, !options_.verify_weights, use);
  if (file_->needs_repair()) has_changed_ = true;
  if (found && options_.read_ahead && file_->IsReadAheadDue()) read_ahead_.Request();
  return found ? live_.Share(key, *std::move(found)) : nullptr;
}

// A disk with less room than the cap allows is a lower cap.
uint64_t ProcessCache::SizeLimit() {
  const uint64_t size = std::min(file_->size(), options_.max_bytes);
  return size + std::min(file_->free_bytes(), options_.max_bytes - size);
}

bool ProcessCache::MakeRoom(std::span<const uint64_t> sizes) {
  if (!can_evict() || (sizes.empty() && file_->size() <= options_.max_bytes)) return false;
  const MutexLock guard(compaction_mutex_);
  const uint64_t limit = SizeLimit();
  const uint64_t in_use = live_.FileCost();
  uint64_t incoming = 0;
  for (const uint64_t size : sizes) {
    if (in_use + incoming + CostOfEntry(size) <= limit) incoming += CostOfEntry(size);  // the rest will stay in memory
  }
  return EvictFor(incoming, limit);
}

bool ProcessCache::EvictFor(uint64_t incoming, uint64_t limit) {
  const uint64_t size = file_->size();
  if (size + incoming <= limit) return false;
  const uint64_t in_use = live_.FileCost();
  const bool would_help = size > in_use && in_use + incoming <= limit;
  const bool is_over_cap = size > std::max(options_.max_bytes, kCostOfFile);
  return (would_help || is_over_cap) && TryToCompact(limit, incoming, CacheFile::WithoutRoom::kKeepLess);
}

bool ProcessCache::TryToCompact(uint64_t limit, uint64_t incoming, CacheFile::WithoutRoom without_room) {
  // Without a pause, every entry would retry a compaction that fails for the same reason.
  constexpr std::chrono::minutes kPauseAfterFailure(1);
  if (std::chrono::steady_clock::now() < no_compaction_until_) return false;
  const auto less_incoming = [&](uint64_t bytes) { return bytes - std::min(bytes, incoming); };
  constexpr uint64_t kIdleQuarters = 3;  // of the limit. The free quarter puts off the next compaction
  const Budget budget{less_incoming(limit), less_incoming(limit / 4 * kIdleQuarters), live_.Keys()};
  const Result<bool> compacted = file_->Compact(budget, without_room);
  if (compacted.ok() && *compacted) return true;
  no_compaction_until_ = std::chrono::steady_clock::now() + kPauseAfterFailure;
  return false;
}

ProcessCache::Entry ProcessCache::Store(const CacheKey& key, Block packed, EntryUse use) {
  std::string reason = fallback_reason_;
  if (file_ != nullptr) {
    const LiveEntries::Pending pending(live_, key.digest, packed.size());
    Result<CacheEntry> stored = CatchOutOfMemory([&] { return StoreInFile(key, packed, use); });
    if (stored.ok()) return live_.Share(key.digest, *std::move(stored));
    reason = stored.status().message();
  }
  return live_.Share(key.digest, {std::move(packed).Share(), false, std::move(reason)});
}

Result<CacheEntry> ProcessCache::StoreInFile(const CacheKey& key, const Block& packed, EntryUse use) {
  // Storing what would be evicted at once would make every launch write the file again.
  if (!live_.Fit(options_.max_bytes)) {
    return IoError("the weights in use do not fit the cache's cap of ", options_.max_bytes, " bytes");
  }
  has_changed_ = true;
  Result<CacheEntry> stored = file_->Store(key, packed, options_.max_bytes, use);
  if (stored.ok() || !can_evict()) return stored;
  // Entries are larger than MakeRoom was told, or others have taken the room. Another thread may have made more.
  const MutexLock guard(compaction_mutex_);
  EvictFor(live_.PendingCost(), SizeLimit());
  return file_->Store(key, packed, options_.max_bytes, use);
}

Status ProcessCache::CompactIfBloated() {
  using enum CacheFile::WithoutRoom;
  if (file_->IsOver(options_.max_bytes)) {
    TryToCompact(options_.max_bytes, 0, kKeepLess);
    return {};
  }
  // In ExecuTorch one model may be hundreds of loads, so the file is scanned again only after it has grown by 1/16.
  constexpr uint64_t kRescanGrowthDivisor = 16;
  const uint64_t size = file_->size();
  if (size >= size_when_not_stale_ && size - size_when_not_stale_ < size / kRescanGrowthDivisor) return {};
  TARE_ASSIGN(const bool is_stale, file_->IsStale());
  if (is_stale) TryToCompact(options_.max_bytes, 0, kGiveUp);
  size_when_not_stale_ = file_->size();
  return {};
}

Status ProcessCache::PrepareSync() {
  has_changed_ = false;
  Status prepared = CatchOutOfMemory([&]() -> Status {
    if (file_->can_compact() && compaction_mutex_.TryLock()) {
      const MutexLock guard(compaction_mutex_, std::adopt_lock);
      TARE_TRY(CompactIfBloated());
    }
    return file_->PrepareSync(options_.max_bytes);
  });
  if (!prepared.ok()) has_changed_ = true;
  return prepared;
}

void ProcessCache::FinishLoad() {
  if (has_changed_ && PrepareSync().ok()) syncer_.Request();
}

Status ProcessCache::Commit() {
  return CatchOutOfMemory([&]() -> Status {
    // The timer's sync may have failed or be under way, or an earlier writer may have died before its own.
    const bool is_due = syncer_.Cancel() || has_changed_ || (file_ != nullptr && file_->needs_sync());
    if (!is_due) return {};
    Status prepared = PrepareSync();
    TARE_TRY(file_->Sync());  // even if that failed: earlier loads may have prepared entries
    return prepared;
  });
}

Status ProcessCache::RequireFile() const {
  if (file_ != nullptr) return {};
  return fallback_reason_.empty() ? BadArgument("this cache has no file") : IoError(fallback_reason_);
}

Result<CacheInfo> ProcessCache::Describe(bool check_entries) {
  TARE_TRY(RequireFile());
  return file_->Describe(check_entries);
}

Status ProcessCache::Prune(uint64_t max_bytes) {
  using enum CacheFile::WithoutRoom;
  TARE_TRY(RequireFile());
  const MutexLock guard(compaction_mutex_);
  const Budget budget{.max_bytes = std::min(max_bytes, options_.max_bytes), .in_use = live_.Keys()};
  live_.Clear();
  TARE_ASSIGN(const bool is_stale, file_->IsStale());
  const bool must_shrink = is_stale || file_->IsOver(budget.max_bytes);
  TARE_ASSIGN(const bool compacted, file_->Compact(budget, must_shrink ? kKeepLess : kGiveUp));
  if (compacted) return {};
  // The disk has no room for a full copy, and the file is not worth evicting good entries for. So only drop the
  // damaged ones, by appending an index without them.
  TARE_ASSIGN(const CacheInfo checked, file_->Describe(/*check_entries=*/true));
  if (checked.damage.empty()) return {};
  TARE_TRY(file_->PrepareSync(budget.max_bytes));
  return file_->Sync();
}

Status ProcessCache::Clear() {
  TARE_TRY(RequireFile());
  const MutexLock guard(compaction_mutex_);
  syncer_.Cancel();
  has_changed_ = false;
  live_.Clear();
  return file_->Delete();
}

}  // namespace tare::cache
