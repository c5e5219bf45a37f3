#pragma once

#include "backend/cache/cache_file.h"

namespace tare::cache {

// Holds a file's lock until it goes.
class CacheFile::AppendLock {
 public:
  explicit AppendLock(std::shared_ptr<File> locked) : file_(std::move(locked)) {}
  AppendLock(AppendLock&&) = default;
  ~AppendLock() {
    if (file_ != nullptr) file_->Unlock();
  }

 private:
  std::shared_ptr<File> file_;
};

}  // namespace tare::cache
