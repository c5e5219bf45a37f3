#include "backend/cache/use_log.h"

#include <chrono>

namespace tare::cache {
namespace {

// The log is an array of these, by record ordinal.
struct Use {
  uint64_t key_low = 0;
  uint64_t time = 0;
};

}  // namespace

uint64_t UseLog::Now() { return std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1); }

UseLog::UseLog(FileSystem& file_system, const File& cache, const std::string& cache_path, FileSystem::Mode mode) {
  using enum FileSystem::Mode;
  const std::string path = PathBeside(cache_path);
  Result<std::unique_ptr<File>> file = file_system.Open(path, mode == kRead ? kRead : kUpdate);
  if (!file.ok() && mode == kCreatePrivate) {
    // Only a file that we made is ours to give away.
    const Result<Permissions> permissions = cache.GetPermissions();
    file = file_system.Open(path, kNewPrivate);
    if (!file.ok()) {
      file = file_system.Open(path, kUpdate);  // another process may have made it meanwhile
    } else if (!permissions.ok() || !(*file)->SetPermissions(*permissions).ok()) {
      (void)file_system.Remove(path);
    }
  }
  if (file.ok()) file_ = *std::move(file);
}

void UseLog::NoteUse(const RecordHeader& entry) {
  const Use use{entry.key.low, Now()};
  if (file_ != nullptr && !file_->Write(uint64_t{entry.ordinal} * sizeof(Use), BytesOf(use)).ok()) file_.reset();
}

uint64_t UseLog::LastUse(const RecordHeader& entry) const {
  Use use;
  const bool logged = file_ != nullptr &&
                      file_->Read(uint64_t{entry.ordinal} * sizeof(Use), WritableBytesOf(use)).ok() &&
                      use.key_low == entry.key.low;
  return logged ? use.time : entry.used_at;  // not the larger: the clock may have been set back in between
}

}  // namespace tare::cache
