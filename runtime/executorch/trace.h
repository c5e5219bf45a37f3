#pragma once

#include <executorch/runtime/core/event_tracer.h>

#include <string>
#include <vector>

#include "backend/compiler/executable.h"

namespace tare::executorch_host {

// Tells an event tracer, such as ETDump, about each step of an executable that was compiled for profiling.
class Trace {
 public:
  Trace() = default;
  explicit Trace(const Executable& executable);

  // Of the last run, which began at `start`.
  void Log(const Executable& executable, et_timestamp_t start, executorch::runtime::EventTracer* tracer) const;

 private:
  std::vector<std::string> names_;  // by step, such as "linear (native) #2"
};

}  // namespace tare::executorch_host
