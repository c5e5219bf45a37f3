#include "runtime/executorch/load_progress.h"

#include <shared_mutex>
#include <thread>

namespace tare::executorch_host {
namespace {

struct Listener {
  std::shared_mutex mutex;  // guards the rest. Held shared during a call, so that loads do not wait for each other
  tare_progress_callback callback = nullptr;
  void* user = nullptr;
};

Listener& TheListener() {
  static Listener& listener = *new Listener;
  return listener;
}

}  // namespace

void SetProgressCallback(tare_progress_callback callback, void* user) {
  Listener& listener = TheListener();
  const std::lock_guard guard(listener.mutex);
  listener.callback = callback;
  listener.user = user;
}

Progress LoadProgress::StartPayload() {
  return [this, earlier_bytes = total_bytes_, loader = std::this_thread::get_id()](uint64_t done, uint64_t total) {
    done_bytes_ = earlier_bytes + done;
    total_bytes_ = earlier_bytes + total;
    return std::this_thread::get_id() != loader || Report();
  };
}

Status LoadProgress::FinishPayload() {
  return reported_bytes_ == done_bytes_ || Report() ? Status() : Status(Code::kCancelled, "the load was cancelled");
}

bool LoadProgress::Report() {
  reported_bytes_ = done_bytes_;
  Listener& listener = TheListener();
  const std::shared_lock guard(listener.mutex);
  return listener.callback == nullptr || listener.callback(listener.user, done_bytes_, total_bytes_);
}

}  // namespace tare::executorch_host
