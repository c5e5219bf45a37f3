#pragma once

#include <pthreadpool.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <thread>
#include <vector>

#include "backend/base/status.h"

namespace tare {

struct DestroyThreadPool {
  void operator()(pthreadpool_t pool) const { pthreadpool_destroy(pool); }
};
using ThreadPool = std::unique_ptr<pthreadpool, DestroyThreadPool>;

// One thread is the calling thread, and needs no pool.
inline ThreadPool MakeThreadPool(size_t threads) {
  return ThreadPool(threads == 1 ? nullptr : pthreadpool_create(threads));
}

// A pool does one job at a time, so long work there would hold up every model that runs on it. kNewThreads does the
// work on temporary threads instead, as many as the pool has.
enum class Workers { kPool, kNewThreads };

template <typename Work>
void RunOnNewThreads(size_t threads, const Work& work) {
  std::vector<std::thread> others;
  try {
    others.reserve(threads - 1);
    while (others.size() + 1 < threads) others.emplace_back(work);
  } catch (const std::exception&) {
    // The threads that did start share all the work.
  }
  work();
  for (std::thread& thread : others) thread.join();
}

// Runs task(0) .. task(count - 1), starting them in order, and starts no more once one has failed.
// Returns the failure with the lowest index. A task may use `pool` itself only when it is the only one.
template <typename Task>
Status ForEachInParallel(pthreadpool_t pool, size_t count, const Task& task, Workers workers = Workers::kPool) {
  std::vector<Status> results(count);
  std::atomic<size_t> next = 0;
  auto work = [&] {
    for (size_t i = next++; i < count; i = next++) {
      results[i] = CatchOutOfMemory([&] { return task(i); });
      if (!results[i].ok()) next = count;
    }
  };
  if (pool == nullptr || count <= 1) {
    work();
  } else if (workers == Workers::kNewThreads) {
    RunOnNewThreads(std::min(count, pthreadpool_get_threads_count(pool)), work);
  } else {
    pthreadpool_parallelize_1d(
        pool, [](void* context, size_t) { (*static_cast<decltype(work)*>(context))(); }, &work,
        std::min(count, pthreadpool_get_threads_count(pool)), 0);
  }
  for (Status& result : results) TARE_TRY(std::move(result));
  return {};
}

}  // namespace tare
