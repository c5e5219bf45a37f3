#pragma once

#include <cstdint>
#include <vector>

#include "backend/base/bytes.h"

namespace tare::executorch_host {

// The parts of the address space that are mapped with MAP_SHARED, as by ExecuTorch's MmapDataLoader. Pages dropped
// there come back from the file, while those of the heap would come back as zeros.
class SharedMappings {
 public:
  // Empty on a system without /proc/self/maps.
  static SharedMappings OfThisProcess();

  bool Contain(Bytes bytes) const;

 private:
  struct Range {
    uintptr_t start;
    uintptr_t end;
  };

  std::vector<Range> ranges_;
};

}  // namespace tare::executorch_host
