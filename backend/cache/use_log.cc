#include "backend/cache/use_log.h"

#include <algorithm>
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

UseLog::UseLog(FileSystem& file_system, const std::string& cache_path, FileSystem::Mode mode) {
  if (Result<std::unique_ptr<File>> file = file_system.Open(PathBeside(cache_path), mode); file.ok()) {
    file_ = *std::move(file);
  }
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
  return std::max(entry.used_at, logged ? use.time : 0);
}

}  // namespace tare::cache
