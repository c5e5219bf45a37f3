#pragma once

#include <unistd.h>

#include <atomic>
#include <chrono>

#include "backend/base/mutex.h"
#include "backend/cache/debouncer.h"
#include "backend/cache/live_entries.h"
#include "backend/cache/weight_cache.h"

namespace tare::cache {

// A WeightCache as one process has it open, with every thread, mutex and file lock. This decides what to store, and
// when to evict and sync. The public calls are WeightCache's.
// iOS kills an app that is suspended while it holds a file lock in a shared container, and an app can protect only the
// calls that it makes itself. So the file is locked only inside those calls, and never by the background sync.
class ProcessCache {
 public:
  using Entry = WeightCache::Entry;

  // `file` may be null. `fallback_reason` says why, if one was wanted.
  ProcessCache(const CacheOptions& options, std::unique_ptr<CacheFile> file, std::string fallback_reason);
  ~ProcessCache();

  bool is_inherited() const { return process_ != getpid(); }

  Entry Find(const Digest& key, EntryUse use);
  bool MakeRoom(std::span<const uint64_t> sizes);
  Entry Store(const CacheKey& key, Block packed, EntryUse use);
  void FinishLoad();

  bool IsInFile(const Digest& key) { return file_ != nullptr && file_->Holds(key); }
  void StopSharing() { live_.Clear(); }
  Status Commit();
  Result<CacheInfo> Describe(bool check_entries);
  Status Prune(uint64_t max_bytes);
  Status Clear();

 private:
  Status RequireFile() const;
  bool can_evict() const { return file_ != nullptr && file_->can_compact() && options_.max_bytes != kUnlimited; }
  Result<CacheEntry> StoreInFile(const CacheKey& key, const Block& packed, EntryUse use);
  Status PrepareSync();

  uint64_t SizeLimit() TARE_REQUIRES(compaction_mutex_);
  Status CompactIfBloated() TARE_REQUIRES(compaction_mutex_);
  bool EvictFor(uint64_t incoming, uint64_t limit) TARE_REQUIRES(compaction_mutex_);
  bool TryToCompact(uint64_t limit, uint64_t incoming, CacheFile::WithoutRoom without_room)
      TARE_REQUIRES(compaction_mutex_);

  const pid_t process_ = getpid();
  const CacheOptions options_;
  const std::unique_ptr<CacheFile> file_;
  const std::string fallback_reason_;
  LiveEntries live_;
  std::atomic<bool> has_changed_ = false;  // since the last sync was prepared

  Mutex compaction_mutex_;
  std::chrono::steady_clock::time_point no_compaction_until_ TARE_GUARDED_BY(compaction_mutex_);
  uint64_t size_when_not_stale_ TARE_GUARDED_BY(compaction_mutex_) = 0;

  Debouncer read_ahead_, syncer_;  // last, so that they finish while the rest is alive
};

}  // namespace tare::cache
