#pragma once

// The weight cache: packed weights by content, in a file that is mapped read-only.
//
// Kernels want weights in layouts of their own, and packing them at each launch costs time and dirty memory. A cached
// entry is clean file pages instead, which the system can drop and processes can share. Keys are digests of all that
// shapes an entry, never paths or times, so a stale hit cannot happen. The cache only saves work, so no fault in it
// fails a load. It knows nothing of graphs.
//
// WeightCache survives a fork by replacing its ProcessCache, which decides what to store and evict. CacheFile does the
// locking and the I/O, and Catalog knows what the file holds.

#include <atomic>
#include <chrono>
#include <memory>
#include <span>
#include <string>

#include "backend/cache/cache_file.h"

namespace tare {

namespace cache {
class ProcessCache;
}

struct CacheOptions {
  // Least recently used entries are evicted to keep the file under this size.
  uint64_t max_bytes = cache::kUnlimited;
  // False leaves the pages of synced entries untouched until a run needs them, and their damage unnoticed.
  bool verify_weights = true;
  // For a model that comes as many small loads: another thread checks the entries that the next ones will need.
  bool read_ahead = false;
  // False opens only a file that exists.
  bool create = true;
  // For a packed model, which may need none: a file that does not exist is made when the cache is first used.
  bool create_on_demand = false;
  // How long to wait for another process's append before going on in memory.
  std::chrono::milliseconds lock_wait{2000};
  // The file is synced on a background thread, this long after the last load that changed it.
  std::chrono::milliseconds commit_delay{1000};
  FileSystem* file_system = &HostFileSystem();
};

// Maps keys to read-only bytes that outlive the process. Whatever goes wrong with the file, it goes on in
// memory and says why. Any calls may overlap, and entries stay valid after the cache is gone.
// A process may fork at any moment. The child never touches its copies of the parent's threads, mutexes and file locks,
// and opens the file anew at its first call.
class WeightCache {
 public:
  using Entry = std::shared_ptr<const CacheEntry>;

  // Without a file: entries are shared while they are in use, and no longer.
  explicit WeightCache(const CacheOptions& options = {});
  // A file at `path` that is not a weight cache is left alone, and `path` + ".tare-cache" is used.
  explicit WeightCache(const std::string& path, const CacheOptions& options = {});
  explicit WeightCache(Result<std::unique_ptr<File>> file, const CacheOptions& options = {});
  WeightCache(const WeightCache&) = delete;
  ~WeightCache();

  // A load finds its entries, makes room for the rest, stores them, and finishes.
  Entry Find(const Digest& key, cache::EntryUse use = cache::EntryUse::kWhole);  // null on a miss
  // Evicts if entries of about these sizes would not fit, and returns whether it did. Evicting replaces the file, so
  // the caller must then drop the entries that it has found, which pin the old file, and look them up again.
  bool MakeRoom(std::span<const uint64_t> sizes);
  Entry Store(const CacheKey& key, Block packed, cache::EntryUse use = cache::EntryUse::kWhole);
  // If the file has changed, does the upkeep that needs its lock, and has it synced shortly.
  void FinishLoad();

  bool IsInFile(const Digest& key);
  bool verifies_weights() const { return options_.verify_weights; }

  // Empty if no file is in use, or if it was given as a descriptor.
  const std::string& path() const { return path_; }
  // Why the file asked for is not the one in use. Empty if it is, or if none was asked for.
  const std::string& fallback_reason() const { return fallback_reason_; }

  // Makes later loads look in the file, and not share the entries that running models hold. Those may be in memory
  // only, or in a file that was since replaced, and are then stored again.
  void StopSharing();

  // Syncs the file now, without waiting for `commit_delay` or destruction.
  Status Commit();
  Result<CacheInfo> Info();
  // Also reads every entry. What it finds is repaired by the next load that needs the entry, or by Prune.
  Result<CacheInfo> Verify();
  // Rewrites the file without damaged, outdated and least recently used entries. Running models are not disturbed.
  Status Prune(uint64_t max_bytes = cache::kUnlimited);
  // Deletes the file. Running models are not disturbed.
  Status Clear();

 private:
  Result<std::unique_ptr<cache::CacheFile>> OpenFile() const;
  void Start(Result<std::unique_ptr<cache::CacheFile>> file);
  cache::ProcessCache& InThisProcess();

  const CacheOptions options_;
  // The file in use: either its path, or the File that the caller gave.
  std::string path_;
  std::shared_ptr<File> adopted_;
  std::string fallback_reason_;
  std::atomic<cache::ProcessCache*> open_ = nullptr;  // owned, unless from before a fork. Null until first needed
};

}  // namespace tare
