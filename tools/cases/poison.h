#pragma once

#include <memory>
#include <vector>

#include "backend/base/mutex.h"
#include "backend/graph/graph.h"
#include "tools/cases/guarded_buffer.h"

namespace tare::tools {

// Overwrites source buffers as they are released, and keeps them, so that any later use gives a wrong answer
// instead of a lucky one. Each ends at a guard page. Must outlive the graphs it is applied to.
class Poisoner {
 public:
  void Apply(Graph& graph);

 private:
  class PoisonedSource;

  Mutex mutex_;
  std::vector<GuardedBuffer> buffers_ TARE_GUARDED_BY(mutex_);
};

}  // namespace tare::tools
