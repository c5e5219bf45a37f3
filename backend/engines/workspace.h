#pragma once

#include <memory>
#include <mutex>

#include "backend/base/block.h"

namespace tare {

// Memory that a run needs only while it lasts. Executables that share one run one at a time.
struct Workspace {
  std::mutex mutex;
  Block arena;                    // values that pass between steps
  std::shared_ptr<void> xnnpack;  // that engine's own, made on first use
};

}  // namespace tare
