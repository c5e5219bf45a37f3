#pragma once

// The cache file is an append-only log, because other processes have it mapped and any writer may be killed midway.
// Committed bytes never change, so readers take no file lock. Writers hold flock for one append at a time, and space is
// reclaimed by renaming a compacted copy over the file. docs/cache-format.md has the bytes and the order of writes.

#include <chrono>
#include <memory>
#include <string>
#include <unordered_set>
#include <vector>

#include "backend/base/mutex.h"
#include "backend/cache/catalog.h"
#include "backend/cache/eviction.h"
#include "backend/cache/replacement.h"
#include "backend/cache/use_log.h"

namespace tare {

struct CacheKey {
  Digest digest;
  uint64_t base_key = 0;  // the key without the packer, by which an upgrade's outdated entries are found
};

// Stored bytes: aligned, read-only and readable for kAlignment bytes past their end.
struct CacheEntry {
  SharedBytes data;
  bool mapped = false;          // file pages, not process memory
  std::string fallback_reason;  // why they are in memory although a file was asked for
};

struct CacheInfo {
  std::string path;
  uint64_t file_bytes = 0;
  uint64_t entries = 0;
  uint64_t entry_bytes = 0;
  uint64_t synced_bytes = 0;
  std::vector<std::string> damage;
};

namespace cache {

// kSparse is for an entry of which a run reads only a few rows, such as an embedding table. It is checked without
// becoming resident, and is written so that touching one row maps few other pages.
enum class EntryUse { kWhole, kSparse };

// One cache file, shared with other threads and processes. Follows the path when the file there is replaced.
class CacheFile {
 public:
  using Wait = std::chrono::milliseconds;

  // Opens read-only if that is all it can. Fails with kUnsupported if the file is not ours.
  static Result<std::unique_ptr<CacheFile>> Open(FileSystem& file_system, const std::string& path,
                                                 FileSystem::Mode mode, Wait lock_wait);
  // A file without a path has no use log and is never compacted.
  static Result<std::unique_ptr<CacheFile>> Adopt(std::shared_ptr<File> file, Wait lock_wait);

  // Damaged entries miss. `trust_synced` skips the checksum of entries known to have reached the disk.
  std::optional<CacheEntry> Find(const Digest& key, bool trust_synced, EntryUse use = EntryUse::kWhole);
  // Returns the stored entry, which is another process's if that got there first.
  Result<CacheEntry> Store(const CacheKey& key, const Block& payload, uint64_t max_file_size, EntryUse use);
  bool Holds(const Digest& key);

  // Verifies the checksums of the entries after the one found last, so that Find can skip that when it gets to them.
  void ReadAhead();
  bool IsReadAheadDue();

  // A commit has two halves. The first takes the file's lock: it checks the unsynced entries, repairs what was found
  // damaged, and appends an index if one is due. The second waits for the disk, and takes no lock.
  Status PrepareSync(uint64_t max_file_size);
  Status Sync();

  // Whether the file is larger than that, counting the index that a repair would append.
  bool IsOver(uint64_t max_file_size);
  // Whether most of the file is outdated entries. Takes time in proportion to their number.
  Result<bool> IsStale();
  // What to do if the disk has no room for a copy of all that the budget would keep.
  enum class WithoutRoom { kGiveUp, kKeepLess };
  // False if it gave up.
  Result<bool> Compact(const Budget& budget, WithoutRoom without_room);

  Status Delete();
  Result<CacheInfo> Describe(bool check_entries);

  bool can_compact() const { return file_system_ != nullptr; }
  bool needs_repair();
  bool needs_sync();
  uint64_t size();
  uint64_t free_bytes();  // of its disk; kUnlimited if that is not known
  const std::string& path() const { return path_; }

 private:
  struct Snapshot {
    std::shared_ptr<File> file;
    std::vector<Slot> slots;
    uint64_t records_end;
    uint64_t file_size;
  };
  struct ReadAheadState {
    uint64_t found_end = 0;  // of the entry found last
    uint64_t next = 0;       // the record to check next
    uint64_t stored_at = 0;  // of the entry before that
    bool has_ended = false;
    std::unordered_map<uint64_t, std::chrono::steady_clock::time_point> intact;  // by offset: when it was checked
  };
  class AppendLock;

  CacheFile(FileSystem* file_system, std::string path, FileSystem::Mode mode, Wait lock_wait)
      : file_system_(file_system), path_(std::move(path)), mode_(mode), lock_wait_(lock_wait) {}

  // `unchecked_only` leaves out the entries that are synced, or ready to be.
  Result<Snapshot> TakeSnapshot(bool unchecked_only = false);
  Status DropDamaged(const Snapshot& snapshot, bool unsynced_only);
  Result<std::optional<CacheEntry>> AppendIfAbsent(RecordHeader header, const Block& payload, uint64_t max_file_size,
                                                   EntryUse use);
  Result<std::unique_ptr<Replacement>> BeginReplacement();
  std::vector<Candidate> ListCandidates(const Snapshot& snapshot, const Budget& budget) const;
  Status Publish(Replacement& replacement, const Snapshot& snapshot, uint64_t max_size_with_arrivals);
  Status AwaitOtherCompaction() const;

  Status Reopen() TARE_REQUIRES(mutex_);
  Status Use(std::shared_ptr<File> file) TARE_REQUIRES(mutex_);
  bool WasReplaced() const TARE_REQUIRES(mutex_);
  Status Refresh() TARE_REQUIRES(mutex_);
  Status WaitForLock() TARE_REQUIRES(mutex_);
  Result<AppendLock> Lock() TARE_REQUIRES(mutex_);
  Result<AppendLock> LockForAppend() TARE_REQUIRES(mutex_);  // also repairs
  Status RepairBeforeAppend() TARE_REQUIRES(mutex_);
  Status AppendIndex(uint64_t max_file_size) TARE_REQUIRES(mutex_);
  Result<SharedBytes> MapPayload(const Slot& slot) TARE_REQUIRES(mutex_);
  Result<CacheEntry> LoadPayload(const Slot& slot) TARE_REQUIRES(mutex_);
  // Moves the read-ahead window to this entry. Returns whether ReadAhead has just verified it.
  bool FollowFind(const Slot& slot, const RecordHeader& header) TARE_REQUIRES(mutex_);

  FileSystem* const file_system_;  // null for an adopted file
  std::string path_;
  const FileSystem::Mode mode_;
  const Wait lock_wait_;

  Mutex mutex_;  // between threads. Between processes there is the file's lock, taken after this
  // Shared, so that syncs and long reads can keep it while they release the mutex.
  std::shared_ptr<File> file_ TARE_GUARDED_BY(mutex_);
  Status write_access_ TARE_GUARDED_BY(mutex_);
  bool lock_is_stuck_ TARE_GUARDED_BY(mutex_) = false;  // a wait timed out, so later appends try once and do not wait
  Catalog catalog_ TARE_GUARDED_BY(mutex_);
  UseLog use_log_ TARE_GUARDED_BY(mutex_);
  SharedBytes mapping_ TARE_GUARDED_BY(mutex_);  // from offset 0, with room to grow
  // The offsets of unsynced entries that we wrote or found intact.
  std::unordered_set<uint64_t> checked_ TARE_GUARDED_BY(mutex_);
  ReadAheadState ahead_ TARE_GUARDED_BY(mutex_);
};

}  // namespace cache
}  // namespace tare
