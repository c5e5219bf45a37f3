#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "backend/base/block.h"
#include "backend/graph/graph.h"

namespace tare::tools {

// Overwrites source buffers as they are released, and keeps them, so that any later use gives a wrong answer
// instead of a lucky one. Must outlive the graphs it is applied to.
class Poisoner {
 public:
  void Apply(Graph& graph);

 private:
  class PoisonedSource;

  std::mutex mutex_;
  std::vector<Block> buffers_;
};

}  // namespace tare::tools
