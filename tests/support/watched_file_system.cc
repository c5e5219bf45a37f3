#include "tests/support/watched_file_system.h"

#include <atomic>

namespace tare::test {
namespace {

class WatchedFile final : public File {
 public:
  WatchedFile(std::unique_ptr<File> file, std::string path, const WatchedFileSystem& owner,
              const WatchedFileSystem::Hook& hook)
      : file_(std::move(file)), path_(std::move(path)), owner_(owner), hook_(hook) {}
  ~WatchedFile() override { NoteLock(false); }

  FileId id() const override { return file_->id(); }

  Result<uint64_t> Size() const override {
    TARE_TRY(hook_({FileCall::kSize, path_}));
    return file_->Size();
  }
  Result<FileStamp> Stamp() const override { return file_->Stamp(); }
  Result<uint64_t> FreeBytes() const override { return owner_.free_bytes ? owner_.free_bytes() : file_->FreeBytes(); }
  Result<Permissions> GetPermissions() const override { return file_->GetPermissions(); }
  Status SetPermissions(const Permissions& wanted) override { return file_->SetPermissions(wanted); }
  Status Read(uint64_t offset, std::span<std::byte> into) const override {
    TARE_TRY(hook_({FileCall::kRead, path_, offset}));
    return file_->Read(offset, into);
  }
  Result<SharedBytes> Map(uint64_t offset, uint64_t size) const override {
    TARE_TRY(hook_({FileCall::kMap, path_, offset}));
    return file_->Map(offset, size);
  }
  // A failed write leaves its first half, as on a full disk.
  Status Write(uint64_t offset, Bytes bytes) override {
    Status verdict = hook_({FileCall::kWrite, path_, offset, bytes});
    TARE_TRY(file_->Write(offset, verdict.ok() ? bytes : bytes.first(bytes.size() / 2)));
    return verdict;
  }
  Status Truncate(uint64_t size) override {
    TARE_TRY(hook_({FileCall::kTruncate, path_, size}));
    return file_->Truncate(size);
  }
  Status Sync() override { return hook_({FileCall::kSync, path_}); }
  Result<bool> TryLock() override {
    TARE_TRY(hook_({FileCall::kLock, path_}));
    TARE_ASSIGN(const bool locked, file_->TryLock());
    NoteLock(locked);
    return locked;
  }
  void Unlock() override {
    file_->Unlock();
    NoteLock(false);
  }

 private:
  void NoteLock(bool is_held) {
    if (is_locked_.exchange(is_held) != is_held && owner_.on_lock) owner_.on_lock(is_held);
  }

  std::unique_ptr<File> file_;
  std::string path_;
  std::atomic<bool> is_locked_ = false;
  const WatchedFileSystem& owner_;
  const WatchedFileSystem::Hook& hook_;
};

}  // namespace

Result<std::unique_ptr<File>> WatchedFileSystem::Open(const std::string& path, Mode mode) {
  TARE_TRY(hook_({mode == Mode::kRead ? FileCall::kOpen : FileCall::kOpenToWrite, path}));
  TARE_ASSIGN(std::unique_ptr<File> file, HostFileSystem().Open(path, mode));
  return std::make_unique<WatchedFile>(std::move(file), path, *this, hook_);
}

Status WatchedFileSystem::Rename(const std::string& from, const std::string& to) {
  TARE_TRY(hook_({.kind = FileCall::kRename, .path = from, .new_path = to}));
  return HostFileSystem().Rename(from, to);
}

Status WatchedFileSystem::Remove(const std::string& path) {
  TARE_TRY(hook_({FileCall::kRemove, path}));
  return HostFileSystem().Remove(path);
}

}  // namespace tare::test
