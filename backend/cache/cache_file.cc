// Opening a cache file, finding entries and appending them. The rest is in the other cache_file_*.cc.

#include "backend/cache/cache_file.h"

#include <thread>

#include "backend/cache/append_lock.h"

namespace tare::cache {

Result<std::unique_ptr<CacheFile>> CacheFile::Open(FileSystem& file_system, const std::string& path,
                                                   FileSystem::Mode mode, Wait lock_wait) {
  std::unique_ptr<CacheFile> cache(new CacheFile(&file_system, path, mode, lock_wait));
  const MutexLock guard(cache->mutex_);
  TARE_TRY(cache->Reopen());
  // Compaction must replace the file that a symbolic link points to, not the link.
  if (Result<std::string> resolved = file_system.Resolve(path); resolved.ok()) cache->path_ = *std::move(resolved);
  cache->use_log_ = UseLog(file_system, *cache->file_, cache->path_, mode);
  return cache;
}

Result<std::unique_ptr<CacheFile>> CacheFile::Adopt(std::shared_ptr<File> file, Wait lock_wait) {
  std::unique_ptr<CacheFile> cache(
      new CacheFile(nullptr, "the cache descriptor", FileSystem::Mode::kUpdate, lock_wait));
  const MutexLock guard(cache->mutex_);
  TARE_TRY(cache->Use(std::move(file)));
  return cache;
}

Status CacheFile::Reopen() {
  Result<std::unique_ptr<File>> file = file_system_->Open(path_, mode_);
  Status write_access = file.status();
  if (!file.ok()) file = file_system_->Open(path_, FileSystem::Mode::kRead);
  if (!file.ok()) return write_access;
  const bool was_open = file_ != nullptr;
  TARE_TRY(Use(*std::move(file)));
  write_access_ = std::move(write_access);
  if (was_open) use_log_ = UseLog(*file_system_, *file_, path_, mode_);
  return {};
}

Status CacheFile::Use(std::shared_ptr<File> file) {
  TARE_ASSIGN(Catalog catalog, Catalog::Read(*file).In(path_));
  file_ = std::move(file);
  catalog_ = std::move(catalog);
  mapping_ = {};
  checked_.clear();
  ahead_ = {};
  return {};
}

bool CacheFile::WasReplaced() const { return file_system_ != nullptr && !file_system_->IsNamed(*file_, path_); }

Status CacheFile::Refresh() { return WasReplaced() ? Reopen() : catalog_.Refresh(*file_, /*locked=*/false); }

Result<SharedBytes> CacheFile::MapPayload(const Slot& slot) {
  if (slot.end() > mapping_.bytes.size()) {
    // Mapping well past the end means that appends seldom need a new mapping. Entries keep their old ones alive.
    constexpr uint64_t kLeastHeadroom = 64 << 20, kHugePageBytes = 2 << 20;
    Result<SharedBytes> larger = file_->Map(0, RoundUp(2 * catalog_.file_size() + kLeastHeadroom, kHugePageBytes));
    if (!larger.ok()) return file_->Map(slot.offset + kHeaderSize, PaddedSize(slot.size));
    mapping_ = *std::move(larger);
  }
  return mapping_.Slice(slot.offset + kHeaderSize, PaddedSize(slot.size));
}

Result<CacheEntry> CacheFile::LoadPayload(const Slot& slot) {
  const Result<SharedBytes> mapped = MapPayload(slot);
  if (mapped.ok()) return CacheEntry{mapped->Slice(0, slot.size), true};
  TARE_ASSIGN(Block copy, Block::Allocate(PaddedSize(slot.size)));
  TARE_TRY(file_->Read(slot.offset + kHeaderSize, copy.bytes()));
  return CacheEntry{std::move(copy).Share().Slice(0, slot.size), false, mapped.status().message()};
}

std::optional<CacheEntry> CacheFile::Find(const Digest& key, bool trust_synced, EntryUse use) {
  MutexLock guard(mutex_);
  // Refresh before every lookup: if the file was truncated meanwhile, touching its mapping would raise SIGBUS.
  if (!Refresh().ok()) return std::nullopt;
  const std::optional<Slot> slot = catalog_.Find(key);
  if (!slot) return std::nullopt;

  const std::optional<RecordHeader> header = ReadEntryHeader(*file_, *slot);
  if (!header || slot->end() > catalog_.file_size()) {
    catalog_.DropDamaged(*slot);
    return std::nullopt;
  }
  Result<CacheEntry> entry = LoadPayload(*slot);
  if (!entry.ok()) return std::nullopt;
  if (use == EntryUse::kSparse) KeepPagesSmall(entry->data.bytes);
  use_log_.NoteUse(*header);
  const bool synced = slot->end() <= catalog_.synced_size();
  if (synced && (trust_synced || FollowFind(*slot, *header))) return *std::move(entry);

  const std::shared_ptr<File> file = file_;
  guard.Unlock();
  const Bytes padded(entry->data.bytes.data(), PaddedSize(slot->size));
  const Result<bool> checked = use == EntryUse::kSparse ? IsEntryIntact(*file, *slot)
                                                        : Result<bool>(ChecksumOf(padded) == header->payload_checksum);
  if (!checked.ok()) return std::nullopt;
  const bool intact = *checked;
  guard.Lock();
  if (file == file_ && !intact) catalog_.DropDamaged(*slot);
  if (file == file_ && intact && !synced) checked_.insert(slot->offset);
  return intact ? std::optional(*std::move(entry)) : std::nullopt;
}

bool CacheFile::Holds(const Digest& key) {
  const MutexLock guard(mutex_);
  return Refresh().ok() && catalog_.Find(key).has_value();
}

Status CacheFile::WaitForLock() {
  constexpr std::chrono::microseconds kPollInterval(500);  // flock has no timeout, and most appends are brief
  const auto deadline = std::chrono::steady_clock::now() + (lock_is_stuck_ ? Wait(0) : lock_wait_);
  while (true) {
    TARE_ASSIGN(const bool locked, file_->TryLock());
    lock_is_stuck_ = !locked;
    if (locked) return {};
    if (std::chrono::steady_clock::now() >= deadline) return IoError("another process keeps ", path_, " locked");
    std::this_thread::sleep_for(kPollInterval);
  }
}

Result<CacheFile::AppendLock> CacheFile::Lock() {
  // Each retry means that another process replaced the file while we waited for its lock.
  constexpr int kMaxAttempts = 8;
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    TARE_TRY(write_access_);
    TARE_TRY(WaitForLock());
    AppendLock lock(file_);
    if (!WasReplaced()) {
      TARE_TRY(catalog_.Refresh(*file_, /*locked=*/true).In(path_));
      TARE_ASSIGN(const HeaderReading found, ReadFileHeader(*file_, catalog_.file_size()));
      if (found.state == HeaderReading::State::kForeign) return Unsupported(path_, " is no longer a weight cache");
      return lock;
    }
    TARE_TRY(Reopen());
  }
  return IoError(path_, " keeps being replaced");
}

Result<CacheFile::AppendLock> CacheFile::LockForAppend() {
  TARE_ASSIGN(AppendLock lock, Lock());
  TARE_TRY(RepairBeforeAppend());
  return lock;
}

Status CacheFile::RepairBeforeAppend() {
  TARE_ASSIGN(const HeaderReading found, ReadFileHeader(*file_, catalog_.file_size()));
  const bool rewrite_header = found.state != HeaderReading::State::kIntact || catalog_.header_is_wrong() ||
                              found.header.synced_size > catalog_.file_size();
  if (!rewrite_header && !catalog_.cut_record()) return {};
  // Erase the header of a truncated record, or the bytes appended next would be taken for its payload.
  if (catalog_.cut_record()) TARE_TRY(file_->Write(*catalog_.cut_record(), std::array<std::byte, kHeaderSize>{}));
  if (rewrite_header) TARE_TRY(WriteFileHeader(*file_, {}));
  // Synced at once: after a power loss, records behind a missing header would look like someone else's file.
  TARE_TRY(file_->Sync());
  catalog_.NoteHeaderRewritten();
  return catalog_.Refresh(*file_, /*locked=*/true);
}

Result<std::optional<CacheEntry>> CacheFile::AppendIfAbsent(RecordHeader header, const Block& payload,
                                                            uint64_t max_file_size, EntryUse use) {
  // The page cache keeps one write's bytes in one large folio, all of which is mapped when any of it is touched.
  constexpr uint64_t kSparseWriteBytes = 64 << 10;
  const uint64_t piece_size = use == EntryUse::kSparse ? kSparseWriteBytes : kUnlimited;
  const MutexLock guard(mutex_);
  TARE_ASSIGN(const AppendLock lock, LockForAppend());
  if (catalog_.Find(header.key)) return std::nullopt;

  const uint64_t old_size = catalog_.file_size();
  const Slot slot{header.key, RoundUp(old_size, kAlignment), header.size, header.base_key};
  if (slot.end() > max_file_size) return IoError(path_, " has reached its cap of ", max_file_size, " bytes");
  header.ordinal = catalog_.next_ordinal();
  if (Status written = WriteRecord(*file_, slot.offset, header, payload, piece_size); !written.ok()) {
    (void)file_->Truncate(old_size);  // gives a full disk its space back; nobody can have mapped these bytes
    return written;
  }
  catalog_.Add(header, slot.offset);
  checked_.insert(slot.offset);
  TARE_ASSIGN(const SharedBytes mapped, MapPayload(slot));
  if (use == EntryUse::kSparse) KeepPagesSmall(mapped.bytes);
  return CacheEntry{mapped.Slice(0, slot.size), true};
}

Result<CacheEntry> CacheFile::Store(const CacheKey& key, const Block& payload, uint64_t max_file_size, EntryUse use) {
  const RecordHeader header{.key = key.digest,
                            .size = payload.size(),
                            .payload_checksum = ChecksumOf(Padded(payload)),
                            .base_key = key.base_key,
                            .used_at = UseLog::Now()};
  // If the other process's entry turns out damaged, Find drops it and the next round appends ours.
  constexpr int kMaxAttempts = 3;
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    TARE_ASSIGN(std::optional<CacheEntry> entry, AppendIfAbsent(header, payload, max_file_size, use));
    if (!entry) entry = Find(key.digest, /*trust_synced=*/false, use);
    if (entry) return *std::move(entry);
  }
  return IoError("cannot read entry ", key.digest, " back from ", path_);
}

}  // namespace tare::cache
