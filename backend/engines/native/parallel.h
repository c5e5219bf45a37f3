#pragma once

#include <pthreadpool.h>

#include <algorithm>

namespace tare {

// Enough for idle threads to even out a slow one, and few enough that each task is a long stream.
inline constexpr size_t kTasksPerThread = 32;

inline size_t Threads(pthreadpool_t pool) { return pool == nullptr ? 1 : pthreadpool_get_threads_count(pool); }

// Cuts [0, count) into ranges of about `grain` or more, and calls `body(first, size)` for each. A body may take a
// third argument: the number of its thread, below Threads(pool).
template <class Body>
void ParallelRanges(pthreadpool_t pool, size_t count, size_t grain, const Body& body) {
  if (count == 0) return;
  const auto run = [&body](size_t first, size_t size, size_t thread) {
    if constexpr (std::is_invocable_v<Body, size_t, size_t>) {
      body(first, size);
    } else {
      body(first, size, thread);
    }
  };
  const size_t threads = Threads(pool);
  size_t tasks = std::min(count / grain, threads * kTasksPerThread);
  if (threads == 1 || tasks <= 1) return run(0, count, 0);
  if (tasks > threads) tasks -= tasks % threads;

  auto task = [&](size_t thread, size_t index) {
    const size_t first = count * index / tasks;
    run(first, count * (index + 1) / tasks - first, thread);
  };
  const auto call = [](void* context, size_t thread, size_t index) {
    (*static_cast<decltype(task)*>(context))(thread, index);
  };
  pthreadpool_parallelize_1d_with_thread(pool, call, &task, tasks, /*flags=*/0);
}

}  // namespace tare
