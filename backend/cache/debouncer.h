#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <optional>
#include <thread>

#include "backend/base/mutex.h"

namespace tare::cache {

// Runs a task on a thread of its own once requests for it have stopped for a while.
// The thread exists only while a run is due. A run still due at destruction happens there.
class Debouncer {
 public:
  Debouncer(std::chrono::milliseconds quiet_time, std::function<void()> task)
      : quiet_time_(quiet_time), task_(std::move(task)) {}
  ~Debouncer();

  void Request();
  // Forgets the run that is due, and returns whether there was one.
  bool Cancel();

 private:
  void Work();

  const std::chrono::milliseconds quiet_time_;
  const std::function<void()> task_;

  Mutex mutex_;
  std::condition_variable wake_;
  std::optional<std::chrono::steady_clock::time_point> due_ TARE_GUARDED_BY(mutex_);
  bool working_ TARE_GUARDED_BY(mutex_) = false;
  bool stopping_ TARE_GUARDED_BY(mutex_) = false;
  std::thread thread_ TARE_GUARDED_BY(mutex_);
};

}  // namespace tare::cache
