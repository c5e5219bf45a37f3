#include "backend/threads/worker_pool.h"

#include <gmock/gmock.h>
#include <pthread.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <latch>
#include <numeric>
#include <random>

namespace tare::test {
namespace {

template <typename Body>
void RunJob(WorkerPool& pool, size_t count, const Body& body) {
  const auto call = [](const void* context, size_t thread, size_t first, size_t end) {
    for (size_t item = first; item < end; ++item) (*static_cast<const Body*>(context))(thread, item);
  };
  pool.Run(count, call, &body);
}

// Plain counters, so that ThreadSanitizer checks that a job's writes reach its caller, and that threads' numbers
// differ.
bool DoesEachItemOnce(WorkerPool& pool, size_t count) {
  std::vector<int> by_item(count);
  std::vector<size_t> by_thread(pool.threads());
  RunJob(pool, count, [&](size_t thread, size_t item) {
    ++by_item.at(item);
    ++by_thread.at(thread);
  });
  return by_item == std::vector<int>(count, 1) && std::reduce(by_thread.begin(), by_thread.end()) == count;
}

TEST(WorkerPool, DoesEachItemOnceWhetherWorkersSpinOrAreParked) {
  std::mt19937 random(1);
  for (const size_t threads : {1, 2, 3, 9}) {
    const auto pool = WorkerPool::Start(threads);
    for (int job = 0; job < 1000; ++job) {
      const size_t count = random() % (job % 10 == 0 ? 3000 : 20);
      ASSERT_TRUE(DoesEachItemOnce(*pool, count)) << count << " items on " << threads;
      if (job % 100 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  }
}

TEST(WorkerPool, EveryWorkerWakesForAJobThatNeedsIt) {
  const auto pool = WorkerPool::Start(4);
  for (int job = 0; job < 20; ++job) {
    std::latch everyone(4);
    std::array<int, 4> items{};
    RunJob(*pool, 4, [&](size_t thread, size_t) {
      ++items.at(thread);
      everyone.arrive_and_wait();
    });
    EXPECT_THAT(items, ::testing::Each(1));
    std::this_thread::sleep_for(std::chrono::microseconds(50 * job));  // around the time at which they park
  }
}

TEST(WorkerPool, AFastThreadTakesASlowOnesShare) {
  constexpr size_t kItems = 40;
  const auto pool = WorkerPool::Start(2);
  for (const size_t slow : {0, 1}) {
    std::latch others_done(kItems - 1);
    std::latch slow_one_started(1);
    std::array<size_t, 2> items{};
    RunJob(*pool, kItems, [&](size_t thread, size_t) {
      ++items.at(thread);
      (thread == slow ? slow_one_started : others_done).count_down();
      (thread == slow ? others_done : slow_one_started).wait();
    });
    EXPECT_EQ(items.at(slow), 1);
  }
}

std::atomic<bool> worker_is_frozen = false;

// A signal handler that does not return stands in for a scheduler that does not run the worker.
TEST(WorkerPool, AJobDoesNotWaitForAWorkerThatNeverRuns) {
  const auto pool = WorkerPool::Start(2);
  pthread_t worker{};
  std::latch both(2);
  RunJob(*pool, 2, [&](size_t thread, size_t) {
    if (thread == 1) worker = pthread_self();
    both.arrive_and_wait();
  });
  const auto earlier = std::signal(SIGUSR1, [](int) {
    for (worker_is_frozen = true; worker_is_frozen;) usleep(1000);
  });
  pthread_kill(worker, SIGUSR1);
  // ThreadSanitizer holds a signal back until its thread wakes, which a job makes it do.
  for (; !worker_is_frozen; usleep(1000)) RunJob(*pool, 2, [](size_t, size_t) {});
  for (int job = 0; job < 100; ++job) EXPECT_TRUE(DoesEachItemOnce(*pool, 100));
  worker_is_frozen = false;
  std::signal(SIGUSR1, earlier);
}

TEST(WorkerPool, JobsMayOverlapAndNest) {
  const auto pool = WorkerPool::Start(3);
  const auto caller = [&] {
    std::atomic<int> right = 0;
    for (int job = 0; job < 200; ++job)
      RunJob(*pool, 5, [&](size_t, size_t) { right += DoesEachItemOnce(*pool, 200); });
    return right.load();
  };
  auto other = std::async(std::launch::async, caller);
  EXPECT_EQ(caller(), 1000);
  EXPECT_EQ(other.get(), 1000);
}

}  // namespace
}  // namespace tare::test
