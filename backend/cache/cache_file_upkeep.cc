// Syncing, checking and deleting a cache file.
// Neither the mutex nor the file's lock is held while entries are read or the disk is awaited.

#include "backend/cache/append_lock.h"
#include "backend/cache/cache_file.h"

namespace tare::cache {

bool CacheFile::needs_repair() {
  const MutexLock guard(mutex_);
  return !catalog_.damage().empty();
}

bool CacheFile::needs_sync() {
  const MutexLock guard(mutex_);
  return write_access_.ok() && catalog_.synced_size() < catalog_.records_end() && !catalog_.Slots().empty();
}

uint64_t CacheFile::size() {
  const MutexLock guard(mutex_);
  return catalog_.file_size();
}

uint64_t CacheFile::free_bytes() {
  const MutexLock guard(mutex_);
  const Result<uint64_t> free = file_->FreeBytes();
  return free.ok() ? *free : kUnlimited;
}

Result<CacheFile::Snapshot> CacheFile::TakeSnapshot(bool unchecked_only) {
  const MutexLock guard(mutex_);
  TARE_TRY(Refresh());
  const uint64_t skipped = unchecked_only ? std::max(catalog_.synced_size(), catalog_.checked_size()) : 0;
  return Snapshot{file_, catalog_.Slots(skipped), catalog_.records_end(), catalog_.file_size()};
}

Status CacheFile::DropDamaged(const Snapshot& snapshot, bool unsynced_only) {
  for (const Slot& slot : snapshot.slots) {
    MutexLock guard(mutex_);
    if (unsynced_only && (slot.end() <= catalog_.synced_size() || checked_.contains(slot.offset))) continue;
    guard.Unlock();
    TARE_ASSIGN(const bool intact, IsEntryIntact(*snapshot.file, slot));
    guard.Lock();
    if (file_ != snapshot.file) break;
    if (!intact) catalog_.DropDamaged(slot);
    if (intact && unsynced_only) checked_.insert(slot.offset);
  }
  return {};
}

Status CacheFile::AppendIndex(uint64_t max_file_size) {
  std::vector<Slot> slots = catalog_.Slots();
  const uint64_t old_size = catalog_.file_size();
  const uint64_t offset = RoundUp(old_size, kAlignment);
  if (offset + RecordSize(slots.size() * sizeof(Slot)) > max_file_size) return IoError(path_, " has reached its cap");
  if (Status written = WriteIndex(*file_, offset, catalog_.next_ordinal(), slots); !written.ok()) {
    (void)file_->Truncate(old_size);
    return written;
  }
  catalog_.NoteIndex(offset, std::move(slots));
  return {};
}

Status CacheFile::PrepareSync(uint64_t max_file_size) {
  if (const MutexLock guard(mutex_); !write_access_.ok()) return write_access_;
  TARE_ASSIGN(const Snapshot snapshot, TakeSnapshot(/*unchecked_only=*/true));
  // Entries that an earlier power loss left half written must be dropped before the header marks them as synced.
  TARE_TRY(DropDamaged(snapshot, /*unsynced_only=*/true));

  const MutexLock guard(mutex_);
  TARE_ASSIGN(const AppendLock lock, LockForAppend());
  if (file_ != snapshot.file || catalog_.records_end() < snapshot.records_end) return {};
  const bool is_all_checked = catalog_.records_end() == snapshot.records_end;
  if (catalog_.wants_index()) {
    // An index that only saves time may be left out. One that hides damage may not, even at the cap.
    const bool is_needed = catalog_.needs_index();
    if (Status indexed = AppendIndex(is_needed ? kUnlimited : max_file_size); !indexed.ok() && is_needed)
      return indexed;
  }
  catalog_.NoteChecked(is_all_checked ? catalog_.records_end() : snapshot.records_end);
  return {};
}

// Processes may race to write the header. That is harmless: the winner at worst understates what is synced.
Status CacheFile::Sync() {
  MutexLock guard(mutex_);
  const std::shared_ptr<File> file = file_;
  const uint64_t checked_size = catalog_.checked_size();
  const uint64_t index_offset = catalog_.index_offset();
  if (checked_size == 0) return {};
  guard.Unlock();
  TARE_TRY(file->Sync());
  guard.Lock();

  TARE_ASSIGN(const uint64_t file_size, file->Size());
  if (file != file_ || std::min(catalog_.checked_size(), file_size) < checked_size) return {};  // replaced, or cut
  TARE_ASSIGN(HeaderReading found, ReadFileHeader(*file, file_size));
  if (found.state != HeaderReading::State::kIntact) return IoError("the header of ", path_, " has been overwritten");
  found.header.synced_size = std::max(found.header.synced_size, checked_size);
  found.header.index_offset = std::max(found.header.index_offset, index_offset);
  TARE_TRY(WriteFileHeader(*file, found.header));
  catalog_.NoteSynced(checked_size);
  std::erase_if(checked_, [&](uint64_t offset) { return offset < checked_size; });
  return {};
}

Status CacheFile::Delete() {
  if (file_system_ == nullptr) return Unsupported("a cache given as a descriptor cannot be deleted");
  const MutexLock guard(mutex_);
  if (!file_system_->Identify(path_).ok()) return {};
  TARE_TRY(Reopen());  // refuses if someone else's file has taken the path, or overwritten ours
  // Writers notice by themselves that the file is gone, so a stuck lock need not stop this.
  const AppendLock lock(WaitForLock().ok() ? file_ : nullptr);
  TARE_TRY(file_system_->Remove(path_));
  TARE_TRY(file_system_->Remove(UseLog::PathBeside(path_)));
  return Replacement::RemoveEarlier(*file_system_, path_);
}

Result<CacheInfo> CacheFile::Describe(bool check_entries) {
  TARE_ASSIGN(const Snapshot snapshot, TakeSnapshot());
  if (check_entries) TARE_TRY(DropDamaged(snapshot, /*unsynced_only=*/false));
  const MutexLock guard(mutex_);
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
