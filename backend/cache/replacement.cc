#include "backend/cache/replacement.h"

#include <vector>

namespace tare::cache {

Result<std::unique_ptr<Replacement>> Replacement::Begin(FileSystem& file_system, const File& cache,
                                                        const std::string& cache_path) {
  TARE_ASSIGN(const Permissions permissions, cache.GetPermissions());
  TARE_TRY(RemoveEarlier(file_system, cache_path));
  std::unique_ptr<Replacement> copy(new Replacement(file_system, cache_path));
  TARE_ASSIGN(copy->file_, file_system.Open(copy->path_, FileSystem::Mode::kNewPrivate));
  TARE_TRY(copy->file_->SetPermissions(permissions));
  return copy;
}

Status Replacement::RemoveEarlier(FileSystem& file_system, const std::string& cache_path) {
  // The first release writes its copy under this name, and keeps it locked meanwhile.
  const std::string old_name = cache_path + ".compacting";
  if (const Result<std::unique_ptr<File>> old = file_system.Open(old_name, FileSystem::Mode::kRead); old.ok()) {
    const Result<bool> is_abandoned = (*old)->TryLock();
    if (is_abandoned.ok() && *is_abandoned) (void)file_system.Remove(old_name);
  }
  return file_system.Remove(PathBeside(cache_path));
}

Replacement::~Replacement() {
  (void)CatchOutOfMemory([&] { return file_ == nullptr || is_superseded() ? Status() : file_system_.Remove(path_); });
}

Status Replacement::Copy(const File& from, const Slot& slot, uint64_t last_use) {
  std::optional<RecordHeader> header = ReadEntryHeader(from, slot);
  const auto write = [&]() -> Result<bool> {
    TARE_ASSIGN(const bool intact, IsEntryIntact(from, slot, file_.get(), end_));
    if (!header || !intact) return false;
    header->ordinal = next_ordinal_;
    header->used_at = last_use;
    TARE_TRY(WriteRecordHeader(*file_, end_, *header));
    return true;
  };
  if (const Result<bool> written = write(); !written.ok() || !*written) {
    TARE_TRY(file_->Truncate(end_));
    return written.status();
  }
  ++next_ordinal_;
  slots_[slot.key] = {slot.key, end_, slot.size, slot.base_key};
  end_ += RecordSize(slot.size);
  return {};
}

Status Replacement::Seal() {
  std::vector<Slot> index;
  index.reserve(slots_.size());
  for (const auto& [key, slot] : slots_) index.push_back(slot);
  const uint64_t index_offset = end_;
  TARE_TRY(WriteIndex(*file_, index_offset, next_ordinal_++, index));
  end_ += RecordSize(index.size() * sizeof(Slot));
  TARE_TRY(WriteFileHeader(*file_, {.synced_size = end_, .index_offset = index_offset}));
  return file_->Sync();
}

Status Replacement::Clear() {
  slots_.clear();
  end_ = kHeaderSize;
  next_ordinal_ = 0;
  return file_->Truncate(0);
}

Status Replacement::Publish() { return file_system_.Rename(path_, cache_path_); }

}  // namespace tare::cache
