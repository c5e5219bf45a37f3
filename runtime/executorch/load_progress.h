#pragma once

#include <cstdint>

#include "backend/compiler/progress.h"
#include "tare/tare.h"

namespace tare::executorch_host {

// For all loads of the process. Returns once the previous callback is no longer running.
void SetProgressCallback(tare_progress_callback callback, void* user);

// Adds up the packing of one method's payloads, which ExecuTorch loads one after another.
//
// Only the thread that loads calls the app. That thread may hold a lock that the callback needs, such as Python's, and
// under Java it is the only one attached to the VM.
class LoadProgress {
 public:
  // What to compile the next payload with.
  Progress StartPayload();
  // Reports what other threads packed after this one's last report. Fails if the app cancels.
  Status FinishPayload();

 private:
  bool Report();

  // No lock: a Progress is called by one thread at a time, and only during its compile.
  uint64_t done_bytes_ = 0;
  uint64_t total_bytes_ = 0;
  uint64_t reported_bytes_ = 0;
};

}  // namespace tare::executorch_host
