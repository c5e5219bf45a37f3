#pragma once

// All that the runtime asks of the operating system, apart from files.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "backend/base/bytes.h"

namespace tare::platform {

// What the system schedules a thread on: a core, or one of a core's hardware threads.
struct Processor {
  uint32_t id = 0;
  uint32_t core = 0;                // equal for the hardware threads of one core
  uint64_t speed = 0;               // at its best, in a unit common to the machine. 0 if unknown
  bool is_efficiency_core = false;  // known to be an efficiency core, whatever its speed
  bool allowed = true;              // by the calling thread's affinity mask
};

// Never empty.
std::vector<Processor> Processors();

#if defined(__linux__)
// Sets `speed` and `is_efficiency_core` from a folder laid out like /sys/devices.
void RateProcessors(const std::string& devices, std::span<Processor> processors);
#endif

// Keeps the calling thread, and those that it starts, to these processors, where the system allows that.
void ConfineThread(std::span<const uint32_t> ids);

// Takes the pages under `bytes` out of this process's resident set. They must be a read-only mapping of a file.
void ReleaseFilePages(Bytes bytes);

// Has the heap give its free pages back to the system, as it may not do by itself.
void ReleaseFreeHeap();

}  // namespace tare::platform
