#include "backend/cache/debouncer.h"

#include <utility>

namespace tare::cache {

Debouncer::~Debouncer() {
  {
    const std::lock_guard guard(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  if (thread_.joinable()) thread_.join();
  if (due_) task_();
}

void Debouncer::Request() {
  const std::lock_guard guard(mutex_);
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
  const std::lock_guard guard(mutex_);
  return std::exchange(due_, std::nullopt).has_value();
}

void Debouncer::Work() {
  std::unique_lock guard(mutex_);
  while (due_ && !stopping_) {
    if (const auto due = *due_; std::chrono::steady_clock::now() < due) {
      wake_.wait_until(guard, due);
      continue;
    }
    due_.reset();
    guard.unlock();
    task_();
    guard.lock();
  }
  working_ = false;
}

}  // namespace tare::cache
