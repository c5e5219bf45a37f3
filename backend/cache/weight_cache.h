#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "backend/cache/cache_file.h"
#include "backend/cache/debouncer.h"

namespace tare {

struct CacheOptions {
  // Least recently used entries are evicted to keep the file under this size.
  uint64_t max_bytes = cache::kUnlimited;
  // False leaves the pages of synced entries untouched until a run needs them, and their damage unnoticed.
  bool verify_weights = true;
  // False opens only a file that exists.
  bool create = true;
  // How long to wait for another process's append before going on in memory.
  std::chrono::milliseconds lock_wait{2000};
  // How long after the last store the file is synced, on a thread that exists for just that.
  std::chrono::milliseconds commit_delay{1000};
  FileSystem* file_system = &HostFileSystem();
};

// Maps keys to read-only bytes that outlive the process. Whatever goes wrong with the file, it goes on in
// memory and says why. Any calls may overlap, and entries stay valid after the cache is gone.
class WeightCache {
 public:
  using Entry = std::shared_ptr<const CacheEntry>;

  // Without a file: entries are shared while they are in use, and no longer.
  WeightCache() : WeightCache(CacheOptions()) {}
  // A file at `path` that is not a weight cache is left alone, and `path` + ".tare-cache" is used.
  explicit WeightCache(const std::string& path, const CacheOptions& options = {});
  explicit WeightCache(Result<std::unique_ptr<File>> file, const CacheOptions& options = {});

  Entry Find(const Digest& key, cache::EntryUse use = cache::EntryUse::kWhole);  // null on a miss
  Entry Store(const CacheKey& key, Block packed);

  // Why the file asked for is not the one in use. Empty if it is, or if none was asked for.
  const std::string& fallback_reason() const { return fallback_reason_; }

  // Entries in use may not be in the file, or not for long. This makes later loads look there, and store them again.
  void StopSharing();

  // Syncs now what would be synced shortly, or at destruction.
  Status Commit();
  Result<CacheInfo> Info();
  // Also reads every entry. What it finds is repaired by the next load that needs the entry, or by Prune.
  Result<CacheInfo> Verify();
  // Rewrites the file without damaged, outdated and least recently used entries. Running models are not disturbed.
  Status Prune(uint64_t max_bytes = cache::kUnlimited);
  // Deletes the file. Running models are not disturbed.
  Status Clear();

 private:
  struct Live {
    std::weak_ptr<const CacheEntry> entry;
    uint64_t file_cost = 0;
  };

  explicit WeightCache(const CacheOptions& options);

  void Attach(Result<std::unique_ptr<cache::CacheFile>> file);
  Result<CacheEntry> StoreInFile(const CacheKey& key, const Block& packed);
  Entry Share(const Digest& key, CacheEntry entry);
  bool EntriesInUseFit();
  std::unordered_set<Digest, Digest::Hash> KeysInUse();
  void ForgetUnused();
  Status RequireFile() const;
  Status CommitFile();

  const CacheOptions options_;
  const uint64_t opened_at_ = cache::UseLog::Now();
  std::unique_ptr<cache::CacheFile> file_;
  bool can_compact_ = true;
  std::string fallback_reason_;

  std::mutex mutex_;
  std::unordered_map<Digest, Live, Digest::Hash> live_;
  uint64_t live_cost_ = 0;  // an upper bound between calls of ForgetUnused
  std::atomic<uint64_t> pending_cost_ = 0;
  size_t next_sweep_ = 64;

  std::mutex commit_mutex_;
  cache::Debouncer committer_;  // last, so that it finishes while the rest is alive
};

}  // namespace tare
