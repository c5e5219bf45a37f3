#include "backend/threads/worker_pool.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>

namespace tare {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::microseconds;

// Most jobs of a run follow the last within this time, so a waiting thread keeps its core.
constexpr microseconds kSpinTime(20);
// After spinning, a worker yields between polls. It parks once it has been idle for this long.
constexpr microseconds kTimeToPark(300);
// A worker that loses its core in a job holds the job up for a whole time slice. So it offers the core between jobs,
// sooner than the scheduler would take it.
constexpr microseconds kTimeToYield(500);
// The caller spins this long for the last workers, and then parks: they have probably been preempted, and need a core.
constexpr microseconds kCallerSpinTime(150);

constexpr size_t kChunksPerThread = 32;

// The flags of `state_`.
constexpr uint32_t kOpen = 1U << 31;  // the job may have items left
constexpr uint32_t kCallerParked = 1U << 30;
constexpr uint32_t kStopping = 1U << 29;

void Pause() {
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__) || defined(__arm__)
  asm volatile("yield");
#endif
}

template <typename Condition>
bool SpinUntil(const Condition& holds, Clock::time_point deadline) {
  constexpr int kPollsPerClockReading = 16;
  do {
    for (int poll = 0; poll < kPollsPerClockReading; ++poll) {
      if (holds()) return true;
      Pause();
    }
  } while (Clock::now() < deadline);
  return false;
}

}  // namespace

WorkerPool::WorkerPool(size_t threads)
    : process_(getpid()), workers_(std::make_unique<std::vector<std::thread>>()), shards_(threads) {}

std::unique_ptr<WorkerPool> WorkerPool::Start(size_t threads) {
  try {
    std::unique_ptr<WorkerPool> pool(new WorkerPool(threads));
    for (size_t thread = 1; thread < threads; ++thread) {
      pool->workers_->emplace_back(&WorkerPool::Work, pool.get(), thread);
    }
    return pool;
  } catch (const std::exception&) {
    return nullptr;
  }
}

WorkerPool::~WorkerPool() {
  if (getpid() != process_) {
    [[maybe_unused]] const auto* threads_of_the_parent = workers_.release();
    return;
  }
  state_ = kStopping;
  Unpark();
  for (std::thread& worker : *workers_) worker.join();
}

void WorkerPool::Run(size_t count, Body body, const void* context) {
  const Job job{body, context, std::max<size_t>(count / (threads() * kChunksPerThread), 1)};
  size_t first = 0;
  for (; count - first > job.chunk; first += job.chunk) {
    if (!taken_.exchange(true, std::memory_order_acquire)) {
      Post(job, first, count);
      DrainShards(0);
      Leave();
      AwaitJoinedWorkers();
      return taken_.store(false, std::memory_order_release);
    }
    body(context, 0, first, first + job.chunk);
  }
  if (first < count) body(context, 0, first, count);
}

void WorkerPool::Post(const Job& job, size_t first, size_t end) {
  job_ = job;
  for (size_t thread = 0; thread < threads(); ++thread) {
    const size_t shards_left = threads() - thread;
    shards_[thread].next.store(first, std::memory_order_relaxed);
    shards_[thread].end = first += (end - first + shards_left - 1) / shards_left;
  }
  state_ = kOpen | 1;
  if (any_parked_ && any_parked_.exchange(false)) Unpark();
}

bool WorkerPool::Join() {
  for (uint32_t state = state_.load(std::memory_order_relaxed); (state & kOpen) != 0;) {
    if (state_.compare_exchange_weak(state, state + 1, std::memory_order_acquire)) return true;
  }
  return false;
}

void WorkerPool::DrainShards(size_t thread) {
  const auto [body, context, chunk] = job_;
  for (size_t step = 0; step < threads(); ++step) {
    Shard& shard = shards_[(thread + step) % threads()];
    while (shard.next.load(std::memory_order_relaxed) < shard.end) {
      const size_t first = shard.next.fetch_add(chunk, std::memory_order_relaxed);
      if (first < shard.end) body(context, thread, first, std::min(first + chunk, shard.end));
    }
  }
}

// Whoever leaves has seen every shard empty, and so closes the job.
void WorkerPool::Leave() {
  uint32_t state = state_.load(std::memory_order_relaxed);
  while (!state_.compare_exchange_weak(state, (state & ~kOpen) - 1)) {
  }
  if (state == (kCallerParked | 1)) state_.notify_one();
}

void WorkerPool::AwaitJoinedWorkers() {
  const auto all_left = [this] { return state_.load(std::memory_order_acquire) == 0; };
  if (all_left() || SpinUntil(all_left, Clock::now() + kCallerSpinTime)) return;
  for (uint32_t state = state_ |= kCallerParked; state != kCallerParked; state = state_) state_.wait(state);
  state_ = 0;
}

void WorkerPool::Work(size_t thread) {
  const auto has_job_or_stop = [this] { return HasJobOrStop(); };
  Park();
  for (Clock::time_point last_yield = Clock::now(); (state_ & kStopping) == 0;) {
    if (Join()) {
      DrainShards(thread);
      Leave();
    }
    const Clock::time_point idle_since = Clock::now();
    if (idle_since - last_yield < kTimeToYield && SpinUntil(has_job_or_stop, idle_since + kSpinTime)) continue;
    do {
      std::this_thread::yield();
      last_yield = Clock::now();
    } while (!HasJobOrStop() && last_yield - idle_since < kTimeToPark);
    if (HasJobOrStop()) continue;
    Park();
    last_yield = Clock::now();
  }
}

bool WorkerPool::HasJobOrStop() const { return (state_ & (kOpen | kStopping)) != 0; }

// No wake-up is lost: either the worker sees the new job, or the thread that posts it sees `any_parked_`.
void WorkerPool::Park() {
  const uint32_t unparkings = unparkings_;
  any_parked_ = true;
  if (!HasJobOrStop()) unparkings_.wait(unparkings);
}

// Not a condition variable: glibc's can make a signal wait until those it woke before have run.
void WorkerPool::Unpark() {
  ++unparkings_;
  unparkings_.notify_all();
}

}  // namespace tare
