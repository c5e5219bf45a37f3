#pragma once

#include <memory>
#include <string>

#include "backend/base/file_system.h"

namespace tare {

// A file that is written beside its path, and takes that name only when it is whole. Otherwise it is removed.
//
// It is PATH.partial, or PATH.partial2 and so on where some other file has that name. It is always a new file, and
// begins with a mark until the writer puts its header there. Only a file with that mark, and no lock on it, is taken
// for a dead writer's and removed.
class PartialFile {
 public:
  // Fails if another writer is at work on `path`.
  static Result<std::unique_ptr<PartialFile>> Create(const std::string& path, FileSystem& file_system);
  ~PartialFile();

  File& file() const { return *file_; }
  const std::string& partial_path() const { return partial_path_; }
  Status Publish();

 private:
  PartialFile(const std::string& path, FileSystem& file_system) : path_(path), file_system_(file_system) {}

  // False if the name is some other file's.
  Result<bool> TakeName();
  Result<bool> RemoveIfAbandoned();
  Status Busy() const { return IoError("another process is writing ", path_); }

  std::string path_;
  std::string partial_path_;
  FileSystem& file_system_;
  std::unique_ptr<File> file_;
};

}  // namespace tare
