#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <system_error>

#include "backend/base/descriptor.h"
#include "backend/base/file_system.h"

namespace tare {
namespace {

static_assert(sizeof(off_t) == 8, "files may be longer than 2 GB: define _FILE_OFFSET_BITS=64");

Status Failure(std::string_view action, const std::string& path, int error = errno) {
  return IoError("cannot ", action, " ", path, ": ", std::generic_category().message(error));
}

template <typename Call>
auto RetryIfInterrupted(const Call& call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

FileId IdOf(const struct stat& facts) { return {static_cast<uint64_t>(facts.st_dev), facts.st_ino}; }

class PosixFile : public File {
 public:
  explicit PosixFile(std::string path) : path_(std::move(path)) {}
  ~PosixFile() override {
    if (descriptor_ >= 0) close(descriptor_);
    if (lock_descriptor_ >= 0) close(lock_descriptor_);
  }

  Status Open(int flags, mode_t permissions) {
    // O_NONBLOCK keeps a named pipe at this path from hanging the call.
    descriptor_ = OpenDescriptor(path_.c_str(), flags | O_NONBLOCK, permissions);
    return Examine();
  }

  Status Duplicate(int descriptor) {
    descriptor_ = CopyDescriptor(descriptor);
    TARE_TRY(Examine());
    (void)OpenAgainForLocking();
    // Linux would put every write at the end, whatever its offset.
    return (fcntl(descriptor_, F_GETFL) & O_APPEND) == 0 ? Status() : IoError(path_, " is open for appending");
  }

  FileId id() const override { return id_; }

  Result<uint64_t> Size() const override {
    struct stat facts {};
    if (fstat(descriptor_, &facts) != 0) return Failure("measure", path_);
    return static_cast<uint64_t>(facts.st_size);
  }

  Result<FileStamp> Stamp() const override {
    struct stat facts {};
    if (fstat(descriptor_, &facts) != 0) return Failure("examine", path_);
#if defined(__APPLE__)
    const timespec modified = facts.st_mtimespec;
#else
    const timespec modified = facts.st_mtim;
#endif
    return FileStamp{static_cast<uint64_t>(facts.st_size), modified.tv_sec, modified.tv_nsec};
  }

  Result<uint64_t> FreeBytes() const override {
    struct statvfs disk {};
    if (fstatvfs(descriptor_, &disk) != 0) return Failure("measure the disk of", path_);
    if (disk.f_blocks == 0) return IoError("the disk of ", path_, " does not tell its size");
    return static_cast<uint64_t>(disk.f_bavail) * disk.f_frsize;
  }

  Result<Permissions> GetPermissions() const override {
    struct stat facts {};
    if (fstat(descriptor_, &facts) != 0) return Failure("examine", path_);
    return Permissions{facts.st_uid, facts.st_gid, facts.st_mode & 0777U};
  }

  Status SetPermissions(const Permissions& wanted) override {
    TARE_ASSIGN(const Permissions found, GetPermissions());
    const bool has_group = found.group == wanted.group || fchown(descriptor_, -1, wanted.group) == 0;
    // Under another group, the group's bits would be for the wrong people.
    const mode_t mode = wanted.mode & (has_group ? 0777 : 0707);
    // Some file systems have no modes. Elsewhere a failure leaves the file as private as it was made.
    const bool is_shared = (mode == found.mode || fchmod(descriptor_, mode) == 0) && (mode & 0022) != 0;
    const bool has_owner = found.owner == wanted.owner || fchown(descriptor_, wanted.owner, -1) == 0;
    return has_owner || is_shared ? Status() : Failure("keep the owner of", path_);
  }

  Status Read(uint64_t offset, std::span<std::byte> into) const override {
    while (!into.empty()) {
      const ssize_t done = RetryIfInterrupted([&] { return pread(descriptor_, into.data(), into.size(), offset); });
      if (done < 0) return Failure("read", path_);
      if (done == 0) return IoError(path_, " ends early, at byte ", offset);
      into = into.subspan(done);
      offset += done;
    }
    return {};
  }

  Result<SharedBytes> Map(uint64_t offset, uint64_t size) const override {
    if (size == 0) return SharedBytes();
    if (size > std::numeric_limits<size_t>::max() / 2) return Failure("map", path_, ENOMEM);
    const size_t lead = offset % sysconf(_SC_PAGESIZE);
    const size_t length = lead + size;
    void* start = mmap(nullptr, length, PROT_READ, MAP_SHARED, descriptor_, offset - lead);
    if (start == MAP_FAILED) return Failure("map", path_);
    return SharedBytes{Bytes(static_cast<std::byte*>(start) + lead, size),
                       std::shared_ptr<void>(start, [length](void* mapping) { munmap(mapping, length); })};
  }

  Status Write(uint64_t offset, Bytes bytes) override {
    // Writing past the process's limit would raise a signal that ends the host.
    rlimit limit{};
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY &&
        !Fits(offset, bytes.size(), limit.rlim_cur)) {
      return Failure("write", path_, EFBIG);
    }
    while (!bytes.empty()) {
      const ssize_t done = RetryIfInterrupted([&] { return pwrite(descriptor_, bytes.data(), bytes.size(), offset); });
      if (done <= 0) return Failure("write", path_);
      bytes = bytes.subspan(done);
      offset += done;
    }
    return {};
  }

  Status Truncate(uint64_t size) override {
    return RetryIfInterrupted([&] { return ftruncate(descriptor_, size); }) == 0 ? Status() : Failure("cut", path_);
  }

  Status Sync() override {
#if defined(F_FULLFSYNC)
    // On Apple's systems fsync stops at the drive's own cache.
    if (fcntl(descriptor_, F_FULLFSYNC) == 0) return {};
#endif
    return RetryIfInterrupted([&] { return fsync(descriptor_); }) == 0 ? Status() : Failure("sync", path_);
  }

  Result<bool> TryLock() override {
    if (process_ != getpid()) TARE_TRY(OpenAgainForLocking());
    if (RetryIfInterrupted([&] { return flock(lockable(), LOCK_EX | LOCK_NB); }) == 0) return true;
    if (errno == EWOULDBLOCK) return false;
    return Failure("lock", path_);
  }

  void Unlock() override { flock(lockable(), LOCK_UN); }

 private:
  int lockable() const { return lock_descriptor_ >= 0 ? lock_descriptor_ : descriptor_; }

  // Processes that share an open file, through fork or a passed descriptor, share its flock too, and would all get it.
  Status OpenAgainForLocking() {
    const int again = OpenDescriptor(Concat("/proc/self/fd/", descriptor_).c_str(), O_RDONLY);
    if (again < 0) return Failure("lock, after a fork,", path_);
    if (lock_descriptor_ >= 0) close(lock_descriptor_);
    lock_descriptor_ = again;
    process_ = getpid();
    return {};
  }

  Status Examine() {
    struct stat facts {};
    if (descriptor_ < 0 || fstat(descriptor_, &facts) != 0) return Failure("open", path_);
    if (!S_ISREG(facts.st_mode)) return IoError(path_, " is ", S_ISDIR(facts.st_mode) ? "a folder" : "not a file");
    id_ = IdOf(facts);
    return {};
  }

  std::string path_;
  int descriptor_ = -1;
  int lock_descriptor_ = -1;
  pid_t process_ = getpid();  // that the lock is for
  FileId id_;
};

// Duplicates of one descriptor share one flock, so it cannot keep them apart. Where the file cannot be opened again, a
// process-wide lock does: only one duplicate at a time may hold any flock.
class DuplicatedFile final : public PosixFile {
 public:
  using PosixFile::PosixFile;
  ~DuplicatedFile() override { Unlock(); }

  // That lock records its process, so a forked child neither waits for its parent's nor releases it.
  Result<bool> TryLock() override {
    const pid_t self = getpid();
    if (held_in_ != self && locked_process.exchange(self) == self) return false;
    held_in_ = self;
    Result<bool> locked = CatchOutOfMemory([this] { return PosixFile::TryLock(); });
    if (!locked.ok() || !*locked) UnlockProcess();
    return locked;
  }

  void Unlock() override {
    if (held_in_ != getpid()) return;
    PosixFile::Unlock();
    UnlockProcess();
  }

 private:
  void UnlockProcess() {
    held_in_ = 0;
    locked_process = 0;
  }

  static inline std::atomic<pid_t> locked_process = 0;
  std::atomic<pid_t> held_in_ = 0;
};

class PosixFileSystem final : public FileSystem {
 public:
  Result<std::unique_ptr<File>> Open(const std::string& path, Mode mode) override {
    int flags = mode == Mode::kRead ? O_RDONLY : mode == Mode::kUpdate ? O_RDWR : O_RDWR | O_CREAT;
    if (mode == Mode::kNew || mode == Mode::kNewPrivate) flags |= O_EXCL;
    auto file = std::make_unique<PosixFile>(path);
    TARE_TRY(file->Open(flags, mode == Mode::kCreate || mode == Mode::kNew ? 0666 : 0600));
    return file;
  }

  Result<FileId> Identify(const std::string& path) override {
    struct stat facts {};
    if (stat(path.c_str(), &facts) != 0) return Failure("find", path);
    return IdOf(facts);
  }

  Result<std::string> Resolve(const std::string& path) override {
    char resolved[PATH_MAX];
    if (realpath(path.c_str(), resolved) == nullptr) return Failure("resolve", path);
    return std::string(resolved);
  }

  Status Rename(const std::string& from, const std::string& to) override {
    return std::rename(from.c_str(), to.c_str()) == 0 ? Status() : Failure("replace", to);
  }

  Status Remove(const std::string& path) override {
    return unlink(path.c_str()) == 0 || errno == ENOENT ? Status() : Failure("remove", path);
  }

  Status SyncName(const std::string& path) override {
    const std::string folder = path.substr(0, path.rfind('/') + 1) + ".";
    const int descriptor = OpenDescriptor(folder.c_str(), O_RDONLY | O_DIRECTORY);
    if (descriptor < 0) return Failure("open", folder);
    const int error = fsync(descriptor) == 0 ? 0 : errno;
    close(descriptor);
    return error == 0 ? Status() : Failure("sync", folder, error);
  }
};

}  // namespace

FileSystem& HostFileSystem() {
  // Never destroyed: a cache may be closed while the process exits.
  static FileSystem& host = *new PosixFileSystem;
  return host;
}

Result<std::unique_ptr<File>> DuplicateDescriptor(int descriptor) {
  auto file = std::make_unique<DuplicatedFile>(Concat("descriptor ", descriptor));
  TARE_TRY(file->Duplicate(descriptor));
  return file;
}

}  // namespace tare
