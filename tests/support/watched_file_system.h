#pragma once

#include <functional>
#include <string>
#include <vector>

#include "backend/base/file_system.h"

namespace tare::test {

struct FileCall {
  enum Kind { kOpen, kOpenToWrite, kSize, kRead, kMap, kWrite, kTruncate, kSync, kLock, kRename, kRemove, kSyncName };

  Kind kind;
  std::string path;     // as the file was opened
  uint64_t offset = 0;  // or the new size
  Bytes bytes;
  std::string new_path;
};

// The real file system, with a hook that sees each call first and may fail it.
// Syncs go no further than the hook, which keeps tests quick.
class WatchedFileSystem final : public FileSystem {
 public:
  using Hook = std::function<Status(const FileCall&)>;

  explicit WatchedFileSystem(Hook hook = [](const FileCall&) { return Status(); }) : hook_(std::move(hook)) {}

  Result<std::unique_ptr<File>> Open(const std::string& path, Mode mode) override;
  Result<FileId> Identify(const std::string& path) override { return HostFileSystem().Identify(path); }
  Result<std::string> Resolve(const std::string& path) override { return HostFileSystem().Resolve(path); }
  Status Rename(const std::string& from, const std::string& to) override;
  Status Remove(const std::string& path) override;
  Status SyncName(const std::string& path) override { return hook_({FileCall::kSyncName, path}); }

  // If set, what the disk says is free.
  std::function<uint64_t()> free_bytes;
  // If set, told when a file's lock is taken and when it goes.
  std::function<void(bool is_held)> on_lock;

 private:
  Hook hook_;
};

}  // namespace tare::test
