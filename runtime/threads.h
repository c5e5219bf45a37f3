#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "backend/base/thread_pool.h"
#include "runtime/platform.h"

namespace tare {

inline constexpr size_t kMaxThreads = 1024;

struct ThreadPlan {
  size_t threads = 1;
  std::vector<uint32_t> processors;  // what the workers are kept to; empty if they may go wherever the caller may

  friend bool operator==(const ThreadPlan&, const ThreadPlan&) = default;
};

// A job waits for whatever a slow core has taken of it, so by default there is one thread for each allowed performance
// core. `wanted` overrides the count; more threads than those cores have room for are left to the scheduler.
ThreadPlan PlanThreads(std::span<const platform::Processor> processors, size_t wanted = 0);

// How many threads to use when the caller does not say.
size_t DefaultThreadCount();

// A pool as PlanThreads has it for this machine, with its workers parked. Null for one thread.
Result<ThreadPool> StartThreads(size_t wanted = 0);

}  // namespace tare
