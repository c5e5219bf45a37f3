#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "backend/base/status.h"

namespace tare::tools {

class Stopwatch {
 public:
  double ms() const { return std::chrono::duration<double, std::milli>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

// This process's resident memory, in bytes. Zero where the system does not say.
struct MemoryUse {
  uint64_t anonymous = 0;
  uint64_t file_backed = 0;
  uint64_t peak = 0;

  static MemoryUse Now();
};

// The number that `share` of the numbers do not exceed. There must be at least one.
double Percentile(std::vector<double> numbers, double share);

// "AMD Ryzen 9 5950X", or the kinds of core where the system names no chip.
std::string CpuName();

// Drops a file from the page cache, so that it is next read from storage. Pages that are mapped stay.
Status EvictFromPageCache(const std::string& path);

}  // namespace tare::tools
