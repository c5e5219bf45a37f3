// The threads that share the loops of a run.
//
// A phone is always busy, so at any moment a worker may be asleep, on a slow core, or waiting for a core. No part of a
// job therefore belongs to a worker: the caller starts on it at once, workers join as they get to it, and each takes
// a little at a time. The job ends with its last item, even if some workers never joined. Between jobs a worker spins
// for a moment, then yields its core, and then parks.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <thread>
#include <vector>

namespace tare {

class WorkerPool {
 public:
  // Does items [first, end). `thread` is below threads(), and no two calls of a job that overlap have the same.
  using Body = void (*)(const void* context, size_t thread, size_t first, size_t end);

  // The caller counts as one of `threads`. Null if the others cannot all be started.
  static std::unique_ptr<WorkerPool> Start(size_t threads);
  ~WorkerPool();

  size_t threads() const { return shards_.size(); }

  // Does items [0, count). Calls may overlap or nest: one that finds the workers taken goes on alone until they are
  // free. In a forked child, which has no workers, the caller does everything.
  void Run(size_t count, Body body, const void* context);

 private:
  static constexpr size_t kCacheLine = 128;  // Apple's; x86 fetches its 64-byte lines in pairs

  // A thread starts on its own shard, so that a core sees the same data at every run, and then steals from the others.
  struct alignas(kCacheLine) Shard {
    std::atomic<size_t> next = 0;
    size_t end = 0;
  };
  struct Job {
    Body body = nullptr;
    const void* context = nullptr;
    size_t chunk = 0;  // how many items a thread takes at a time
  };

  explicit WorkerPool(size_t threads);

  void Post(const Job& job, size_t first, size_t end);
  bool Join();
  void DrainShards(size_t thread);
  void Leave();
  void AwaitJoinedWorkers();

  void Work(size_t thread);
  bool HasJobOrStop() const;
  void Park();
  void Unpark();

  const pid_t process_;
  std::unique_ptr<std::vector<std::thread>> workers_;  // by pointer, since a forked child can only abandon them
  std::vector<Shard> shards_;                          // written with `job_`

  alignas(kCacheLine) std::atomic<uint32_t> state_ = 0;  // flags, and how many threads are in the job
  Job job_;                                              // written while `state_` is 0 by whoever has set `taken_`

  alignas(kCacheLine) std::atomic<bool> taken_ = false;
  std::atomic<bool> any_parked_ = false;
  std::atomic<uint32_t> unparkings_ = 0;  // what parked workers wait on
};

}  // namespace tare
