#pragma once

#include <algorithm>
#include <functional>

#include "backend/base/mutex.h"
#include "backend/base/status.h"

namespace tare {

// Told how much of the work is done: first 0, and in the end all. Calls come from the working threads, one at a time.
// Returning false cancels the work.
using Progress = std::function<bool(uint64_t done_bytes, uint64_t total_bytes)>;

// Adds up the work of several threads for one Progress.
class ProgressMeter {
 public:
  ProgressMeter(Progress progress, uint64_t total, const char* work)
      : progress_(std::move(progress)), total_(total), work_(work) {}

  // Fails from the moment that the work is cancelled.
  Status Advance(uint64_t bytes) {
    const MutexLock guard(mutex_);
    done_ = std::min(done_ + bytes, total_);
    is_cancelled_ = is_cancelled_ || (progress_ && !progress_(done_, total_));
    return is_cancelled_ ? Status(Code::kCancelled, Concat(work_, " was cancelled")) : Status();
  }
  Status Finish() { return Advance(total_); }

 private:
  const Progress progress_;
  const uint64_t total_;
  const char* const work_;  // for the message
  Mutex mutex_;
  uint64_t done_ TARE_GUARDED_BY(mutex_) = 0;
  bool is_cancelled_ TARE_GUARDED_BY(mutex_) = false;
};

}  // namespace tare
