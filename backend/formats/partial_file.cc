#include "backend/formats/partial_file.h"

#include <array>

namespace tare {
namespace {

constexpr std::string_view kUnfinishedMark = "unfinished by Tare\n";

// An empty file counts, since a writer may die before it leaves the mark.
bool IsUnfinished(const File& file) {
  if (const Result<uint64_t> size = file.Size(); size.ok() && *size == 0) return true;
  std::array<std::byte, kUnfinishedMark.size()> start{};
  return file.Read(0, start).ok() && HasTag(start, 0, kUnfinishedMark);
}

}  // namespace

Result<std::unique_ptr<PartialFile>> PartialFile::Create(const std::string& path, FileSystem& file_system) {
  constexpr int kMostNames = 100;
  std::unique_ptr<PartialFile> partial(new PartialFile(path, file_system));
  for (int number = 1; number <= kMostNames; ++number) {
    partial->partial_path_ = Concat(path, ".partial", number == 1 ? "" : Concat(number));
    TARE_ASSIGN(const bool taken, partial->TakeName());
    if (taken) return partial;
  }
  return IoError("cannot write ", path, ": other files have the names from ", path, ".partial to ",
                 partial->partial_path_);
}

Result<bool> PartialFile::RemoveIfAbandoned() {
  const Result<std::unique_ptr<File>> other = file_system_.Open(partial_path_, FileSystem::Mode::kRead);
  if (!other.ok() || !IsUnfinished(**other)) return false;
  const Result<bool> locked = (*other)->TryLock();
  if (!locked.ok()) return false;  // without locks, a live writer looks like a dead one
  // Its writer may have published it before we got the lock.
  if (!*locked || !file_system_.IsNamed(**other, partial_path_)) return Busy();
  return IsUnfinished(**other) && file_system_.Remove(partial_path_).ok();
}

Result<bool> PartialFile::TakeName() {
  if (file_system_.Identify(partial_path_).ok()) {
    TARE_ASSIGN(const bool removed, RemoveIfAbandoned());
    if (!removed) return false;
  }
  Result<std::unique_ptr<File>> file = file_system_.Open(partial_path_, FileSystem::Mode::kNew);
  if (!file.ok()) return file_system_.Identify(partial_path_).ok() ? Busy() : file.status();
  // Until it is locked, another writer may take it for abandoned.
  const Result<bool> locked = (*file)->TryLock();
  if ((locked.ok() && !*locked) || !file_system_.IsNamed(**file, partial_path_)) return Busy();
  file_ = *std::move(file);
  TARE_TRY(file_->Write(0, std::as_bytes(std::span(kUnfinishedMark))));
  return true;
}

PartialFile::~PartialFile() {
  (void)CatchOutOfMemory([this] {
    return file_ != nullptr && file_system_.IsNamed(*file_, partial_path_) ? file_system_.Remove(partial_path_)
                                                                           : Status();
  });
}

Status PartialFile::Publish() {
  if (!file_system_.IsNamed(*file_, partial_path_)) {
    return IoError(partial_path_, " was removed or replaced while it was being written");
  }
  TARE_TRY(file_system_.Rename(partial_path_, path_));
  file_->Unlock();
  return {};
}

}  // namespace tare
