// A cache and a thread pool, both shared.

#include <future>
#include <latch>

#include "backend/base/thread_pool.h"
#include "tests/support/running.h"
#include "tests/support/watched_file_system.h"

namespace tare::test {
namespace {

TEST(SharedPool, AModelRunsWhileAnotherIsStuckInTheCache) {
  const tools::ScratchFolder folder = Scratch();
  std::promise<void> stuck;
  std::promise<void> release;
  std::atomic<bool> armed = false;
  WatchedFileSystem file_system([&](const FileCall& call) {
    if (call.kind == FileCall::kWrite && armed.exchange(false)) {
      stuck.set_value();
      release.get_future().wait();
    }
    return Status();
  });
  WeightCache cache(folder / "cache", {.commit_delay = std::chrono::hours(1), .file_system = &file_system});
  const ThreadPool pool = MakeThreadPool(2);
  Loaded running(1, &cache, EngineChoice::kXnnpack, pool.get());
  armed = true;
  auto loading =
      std::async(std::launch::async, [&] { return Loaded(2, &cache, EngineChoice::kNative, pool.get()).IsRight(); });
  stuck.get_future().wait();
  EXPECT_TRUE(running.IsRight());
  std::latch both_threads(2);  // which never opens if the load holds the pool
  const Status met = ForEachInParallel(pool.get(), 2, [&](size_t) {
    both_threads.arrive_and_wait();
    return Status();
  });
  EXPECT_TRUE(met.ok());
  release.set_value();
  EXPECT_TRUE(loading.get());
}

}  // namespace
}  // namespace tare::test
