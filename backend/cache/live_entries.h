#pragma once

#include <memory>
#include <unordered_map>

#include "backend/base/mutex.h"
#include "backend/cache/cache_file.h"

namespace tare::cache {

// The entries that this process's models hold, or are storing. They are shared, and are the last to be evicted.
// Any calls may overlap.
class LiveEntries {
 public:
  using Entry = std::shared_ptr<const CacheEntry>;

  // Counts an entry on its way into the file, so that threads that store at once see each other's.
  class Pending {
   public:
    Pending(LiveEntries& live, const Digest& key, uint64_t size);
    Pending(const Pending&) = delete;
    ~Pending();

   private:
    LiveEntries& live_;
    Digest key_;
    uint64_t cost_;
  };

  Entry Find(const Digest& key);  // null if it is not live
  // Returns the earlier entry instead, if there is one.
  Entry Share(const Digest& key, CacheEntry entry);
  void Clear();

  KeySet Keys();
  // The size of a compacted file with only the live mapped entries, and what the pending ones would add to it.
  uint64_t FileCost();
  uint64_t PendingCost();
  // Whether both together fit.
  bool Fit(uint64_t max_bytes);

 private:
  struct Live {
    std::weak_ptr<const CacheEntry> entry;
    uint64_t file_cost = 0;
  };

  static constexpr size_t kLeastSweepInterval = 64;  // new entries between sweeps, so that sweeping is amortized

  void ForgetUnused() TARE_REQUIRES(mutex_);

  Mutex mutex_;
  std::unordered_map<Digest, Live, Digest::Hash> live_ TARE_GUARDED_BY(mutex_);
  uint64_t live_cost_ TARE_GUARDED_BY(mutex_) = 0;  // an upper bound between calls of ForgetUnused
  size_t next_sweep_ TARE_GUARDED_BY(mutex_) = kLeastSweepInterval;
  std::unordered_multiset<Digest, Digest::Hash> pending_ TARE_GUARDED_BY(mutex_);
  uint64_t pending_cost_ TARE_GUARDED_BY(mutex_) = 0;
};

}  // namespace tare::cache
