#include "backend/cache/debouncer.h"

#include <utility>

namespace tare::cache {

Debouncer::~Debouncer() {
  {
    const MutexLock guard(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  if (thread_.joinable()) thread_.join();
  if (due_) task_();
}

void Debouncer::Request() {
  const MutexLock guard(mutex_);
  due_ = std::chrono::steady_clock::now() + quiet_time_;
  if (working_) return;
  if (thread_.joinable()) thread_.join();
  try {
    thread_ = std::thread(&Debouncer::Work, this);
    working_ = true;
  } catch (const std::exception&) {
    // Without a thread, the run waits for the next request or for destruction.
  }
}

bool Debouncer::Cancel() {
  const MutexLock guard(mutex_);
  return std::exchange(due_, std::nullopt).has_value();
}

void Debouncer::Work() {
  MutexLock guard(mutex_);
  while (due_ && !stopping_) {
    if (const auto due = *due_; std::chrono::steady_clock::now() < due) {
      guard.WaitUntil(wake_, due);
      continue;
    }
    due_.reset();
    guard.Unlock();
    task_();
    guard.Lock();
  }
  working_ = false;
}

}  // namespace tare::cache
