#pragma once

// Files, behind an interface. The cache's promises are about what happens when a call fails, the disk fills or the
// power goes, so tests substitute a file system in which all of those happen on demand.

#include <memory>
#include <string>

#include "backend/base/bytes.h"
#include "backend/base/status.h"

namespace tare {

// Tells files apart, whatever names they go by.
struct FileId {
  uint64_t device = 0;
  uint64_t inode = 0;

  friend bool operator==(const FileId&, const FileId&) = default;
};

// Who may use a file.
struct Permissions {
  uint32_t owner = 0;
  uint32_t group = 0;
  uint32_t mode = 0;
};

// Changes when a file is written to, but not when it is renamed or removed.
struct FileStamp {
  uint64_t size = 0;
  int64_t modified_seconds = 0;
  int64_t modified_nanoseconds = 0;

  friend bool operator==(const FileStamp&, const FileStamp&) = default;
};

// An open regular file. Calls may overlap.
class File {
 public:
  virtual ~File() = default;

  virtual FileId id() const = 0;
  virtual Result<uint64_t> Size() const = 0;
  virtual Result<FileStamp> Stamp() const = 0;
  // The free space on the disk that holds the file.
  virtual Result<uint64_t> FreeBytes() const = 0;
  virtual Result<Permissions> GetPermissions() const = 0;
  // Only root can give a file away. Fails if the owner asked for would be unable to write it.
  virtual Status SetPermissions(const Permissions& wanted) = 0;

  // Fails if the file ends before `into` is full.
  virtual Status Read(uint64_t offset, std::span<std::byte> into) const = 0;
  // Read-only, and outlives the file. May reach past the file's end, and shows what is later written there.
  virtual Result<SharedBytes> Map(uint64_t offset, uint64_t size) const = 0;

  virtual Status Write(uint64_t offset, Bytes bytes) = 0;
  virtual Status Truncate(uint64_t size) = 0;
  virtual Status Sync() = 0;

  // An advisory lock that dies with its process. False when another open File holds it.
  virtual Result<bool> TryLock() = 0;
  virtual void Unlock() = 0;
};

// Opens, renames and removes files by path.
class FileSystem {
 public:
  enum class Mode {
    kRead,
    kUpdate,         // read and write an existing file
    kCreatePrivate,  // the same, creating it for this user alone if it is missing
    kCreate,         // the same, creating it with ordinary permissions
    kNewPrivate,     // as kCreatePrivate, but fails if the name is taken, even by a symbolic link
    kNew,            // the same, with ordinary permissions
  };

  virtual ~FileSystem() = default;

  virtual Result<std::unique_ptr<File>> Open(const std::string& path, Mode mode) = 0;
  virtual Result<FileId> Identify(const std::string& path) = 0;
  // The absolute path of an existing file, with no symbolic links in it.
  virtual Result<std::string> Resolve(const std::string& path) = 0;
  virtual Status Rename(const std::string& from, const std::string& to) = 0;
  virtual Status Remove(const std::string& path) = 0;
  // Makes the name of `path` survive a power loss.
  virtual Status SyncName(const std::string& path) = 0;

  bool IsNamed(const File& file, const std::string& path) {
    const Result<FileId> at_path = Identify(path);
    return at_path.ok() && *at_path == file.id();
  }
};

FileSystem& HostFileSystem();

// A File over a duplicate of `descriptor`. The caller's descriptor and its position are left as they are.
Result<std::unique_ptr<File>> DuplicateDescriptor(int descriptor);

}  // namespace tare
