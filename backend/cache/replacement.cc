#include "backend/cache/replacement.h"

#include <vector>

namespace tare::cache {

Result<std::unique_ptr<Replacement>> Replacement::Begin(FileSystem& file_system, const std::string& cache_path) {
  const std::string path = PathBeside(cache_path);
  TARE_ASSIGN(std::unique_ptr<File> file, file_system.Open(path, FileSystem::Mode::kCreatePrivate));
  TARE_ASSIGN(const bool locked, file->TryLock());
  // The file we opened may have been published before we got its lock.
  const Result<FileId> at_path = file_system.Identify(path);
  if (!locked || !at_path.ok() || *at_path != file->id()) return IoError("another process is compacting ", cache_path);
  TARE_TRY(file->Truncate(0));
  return std::unique_ptr<Replacement>(new Replacement(file_system, cache_path, std::move(file)));
}

Replacement::Replacement(FileSystem& file_system, const std::string& cache_path, std::unique_ptr<File> file)
    : file_system_(file_system), cache_path_(cache_path), path_(PathBeside(cache_path)), file_(std::move(file)) {}

Replacement::~Replacement() {
  if (!published_) (void)CatchOutOfMemory([&] { return file_system_.Remove(path_); });
}

Status Replacement::Copy(const File& from, const Slot& slot, uint64_t last_use) {
  std::optional<RecordHeader> header = ReadEntryHeader(from, slot);
  TARE_ASSIGN(const bool intact, IsEntryIntact(from, slot, file_.get(), end_));
  if (!header || !intact) return file_->Truncate(end_);
  header->ordinal = next_ordinal_++;
  header->used_at = last_use;
  TARE_TRY(WriteRecordHeader(*file_, end_, *header));
  slots_[slot.key] = {slot.key, end_, slot.size, slot.family};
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

Status Replacement::Publish() {
  (void)file_system_.CopyPermissions(cache_path_, path_);  // or it stays private
  TARE_TRY(file_system_.Rename(path_, cache_path_));
  published_ = true;
  file_->Unlock();
  return {};
}

}  // namespace tare::cache
