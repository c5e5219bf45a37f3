// The slow work on a cache file, which no load waits for: syncing, checking, compacting and deleting.
// Neither the mutex nor the file's lock is held while entries are read or the disk is awaited.

#include "backend/cache/append_lock.h"
#include "backend/cache/cache_file.h"
#include "backend/cache/replacement.h"

namespace tare::cache {

bool CacheFile::needs_repair() {
  const std::lock_guard guard(mutex_);
  return !catalog_.damage().empty();
}

bool CacheFile::needs_sync() {
  const std::lock_guard guard(mutex_);
  return write_access_.ok() && catalog_.synced_size() < catalog_.records_end() && !catalog_.Slots().empty();
}

uint64_t CacheFile::size() {
  const std::lock_guard guard(mutex_);
  return catalog_.file_size();
}

Result<CacheFile::Snapshot> CacheFile::TakeSnapshot() {
  const std::lock_guard guard(mutex_);
  TARE_TRY(Refresh());
  return Snapshot{file_, catalog_.Slots(), catalog_.records_end(), catalog_.file_size()};
}

Status CacheFile::DropDamaged(const Snapshot& snapshot, bool unsynced_only) {
  for (const Slot& slot : snapshot.slots) {
    std::unique_lock guard(mutex_);
    if (unsynced_only && (slot.end() <= catalog_.synced_size() || checked_.contains(slot.offset))) continue;
    guard.unlock();
    TARE_ASSIGN(const bool intact, IsEntryIntact(*snapshot.file, slot));
    guard.lock();
    if (!intact && file_ == snapshot.file) catalog_.DropDamaged(slot);
  }
  return {};
}

Status CacheFile::Sync(const Snapshot& snapshot) {
  // What an earlier power loss tore must be left out before the header vouches for it.
  TARE_TRY(DropDamaged(snapshot, /*unsynced_only=*/true));
  uint64_t index_offset = 0;
  {
    const std::lock_guard guard(mutex_);
    TARE_ASSIGN(const AppendLock lock, LockForAppend());
    if (file_ != snapshot.file) return {};
    if (catalog_.wants_index()) {
      index_offset = RoundUp(catalog_.file_size(), kAlignment);
      TARE_TRY(WriteIndex(*file_, index_offset, catalog_.next_ordinal(), catalog_.Slots()));
    }
  }
  TARE_TRY(snapshot.file->Sync());

  const std::lock_guard guard(mutex_);
  TARE_ASSIGN(const AppendLock lock, LockForAppend());
  if (file_ != snapshot.file || catalog_.file_size() < snapshot.records_end) return {};
  TARE_ASSIGN(HeaderReading found, ReadFileHeader(*file_, catalog_.file_size()));
  found.header.synced_size = std::max(found.header.synced_size, snapshot.records_end);
  found.header.index_offset = std::max(found.header.index_offset, index_offset);
  TARE_TRY(WriteFileHeader(*file_, found.header));
  TARE_ASSIGN(catalog_, Catalog::Read(*file_));
  checked_.clear();
  return {};
}

Status CacheFile::Commit(const Budget& budget) {
  TARE_ASSIGN(const Snapshot snapshot, TakeSnapshot());
  const uint64_t size_with_index = snapshot.file_size + RecordSize(snapshot.slots.size() * sizeof(Slot));
  const bool too_large = size_with_index > budget.max_bytes || IsMostlyStale(snapshot.slots, snapshot.file_size);
  // Compaction needs room for a second file, and is not owed.
  if (too_large && Compact(budget).ok()) return {};
  return Sync(snapshot);
}

Status CacheFile::Compact(const Budget& budget) {
  if (file_system_ == nullptr) return Unsupported("a cache given as a descriptor cannot be compacted");
  if (const std::lock_guard guard(mutex_); !write_access_.ok()) return write_access_;
  TARE_ASSIGN(const std::unique_ptr<Replacement> replacement, Replacement::Begin(*file_system_, path_));
  TARE_ASSIGN(const Snapshot snapshot, TakeSnapshot());
  const UseLog uses(*file_system_, path_, FileSystem::Mode::kRead);
  std::vector<Candidate> candidates;
  for (const Slot& slot : snapshot.slots) {
    const std::optional<RecordHeader> header = ReadEntryHeader(*snapshot.file, slot);
    if (header) candidates.push_back({slot, budget.in_use.contains(slot.key) ? UseLog::Now() : uses.LastUse(*header)});
  }
  for (const Candidate& survivor : ChooseSurvivors(std::move(candidates), budget)) {
    TARE_TRY(replacement->Copy(*snapshot.file, survivor.slot, survivor.last_use));
  }
  TARE_TRY(replacement->Seal());
  {
    const std::lock_guard guard(mutex_);
    TARE_ASSIGN(const AppendLock lock, LockForAppend());
    if (file_ != snapshot.file) return {};  // deleted meanwhile, which is compact enough
    for (const Slot& slot : catalog_.Slots()) {
      if (slot.offset >= snapshot.records_end) TARE_TRY(replacement->Copy(*file_, slot, UseLog::Now()));
    }
    TARE_TRY(replacement->Publish());
    (void)file_system_->Remove(UseLog::PathBeside(path_));  // its times are in the new records
    TARE_TRY(Reopen());
  }
  return file_system_->SyncName(path_);
}

Status CacheFile::Delete() {
  if (file_system_ == nullptr) return Unsupported("a cache given as a descriptor cannot be deleted");
  const std::lock_guard guard(mutex_);
  if (!file_system_->Identify(path_).ok()) return {};
  TARE_TRY(Reopen());  // refuses if someone else's file has taken the path, or overwritten ours
  // Writers notice by themselves that the file is gone, so a stuck lock need not stop this.
  const AppendLock lock(WaitForLock().ok() ? file_ : nullptr);
  TARE_TRY(file_system_->Remove(path_));
  TARE_TRY(file_system_->Remove(UseLog::PathBeside(path_)));
  (void)Replacement::Begin(*file_system_, path_);  // takes over a dead process's copy, and removes it
  return {};
}

Result<CacheInfo> CacheFile::Describe(bool check_entries) {
  TARE_ASSIGN(const Snapshot snapshot, TakeSnapshot());
  if (check_entries) TARE_TRY(DropDamaged(snapshot, /*unsynced_only=*/false));
  const std::lock_guard guard(mutex_);
  CacheInfo info{.path = path_,
                 .file_bytes = catalog_.file_size(),
                 .synced_bytes = catalog_.synced_size(),
                 .damage = catalog_.damage()};
  for (const Slot& slot : catalog_.Slots()) {
    ++info.entries;
    info.entry_bytes += slot.size;
  }
  return info;
}

}  // namespace tare::cache
