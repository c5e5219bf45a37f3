#pragma once

#include <memory>

#include "backend/base/block.h"
#include "backend/base/mutex.h"

namespace tare {

// Memory that a run needs only while it lasts. Executables that share one run one at a time.
struct Workspace {
  Mutex mutex;
  Block arena TARE_GUARDED_BY(mutex);                    // values that pass between steps
  std::shared_ptr<void> xnnpack TARE_GUARDED_BY(mutex);  // that engine's own, made on first use
};

}  // namespace tare
