// A child that inherits an open cache, as one of Python's multiprocessing does.

#include <fcntl.h>

#include <future>
#include <optional>

#include "tests/support/children.h"
#include "tests/support/running.h"
#include "tests/support/watched_file_system.h"

namespace tare::test {
namespace {

class Fork : public testing::Test {
 protected:
  // What a child may do: run the parent's model, load its own, and close.
  static bool UseAndClose(std::optional<WeightCache>& cache, Loaded& inherited, bool expect_mapped) {
    Loaded own(7, &*cache);
    EXPECT_TRUE(own.stats().heap_bytes == 0 || !expect_mapped) << own.stats().fallback_reason;
    cache.reset();
    return inherited.IsRight() && own.IsRight();
  }

  void ExpectSoundAndWarm(std::initializer_list<uint32_t> models) const {
    EXPECT_THAT(Must(WeightCache(path_, QuickOptions()).Verify()).damage, testing::IsEmpty());
    for (uint32_t model : models) EXPECT_EQ(Launch(path_, model).misses, 0) << model;
  }

  tools::ScratchFolder folder_ = Scratch();
  std::string path_ = folder_ / "cache";
};

TEST_F(Fork, ClosingWhileTheParentsSyncIsDueTouchesNothing) {
  std::optional<WeightCache> cache(std::in_place, path_, QuickOptions());
  const Loaded model(1, &*cache);
  const std::string before = Contents(path_);
  EXPECT_EQ(Await(Spawn([&] { return cache.reset(), true; })), 0);
  EXPECT_TRUE(Contents(path_) == before);
  cache.reset();
  EXPECT_EQ(Must(WeightCache(path_, QuickOptions()).Info()).synced_bytes, before.size());
}

// Another thread is stopped at each of its calls on the file in turn, with whatever mutexes and locks it holds there.
TEST_F(Fork, AChildMayBeMadeAtEveryStepOfAnotherThread) {
  const pid_t parent = getpid();
  int step = 0;
  for (bool finished = false; !finished; ++step) {
    SCOPED_TRACE(step);
    std::filesystem::remove(path_);
    std::promise<bool> stopped;  // false if the work ended first
    std::promise<void> resumed;
    std::atomic<int> calls_left = -1;
    std::atomic<bool> is_locked = false;
    WatchedFileSystem file_system([&](const FileCall& call) {
      if (getpid() != parent || call.kind < FileCall::kWrite || calls_left-- != 0) return Status();
      stopped.set_value(true);
      resumed.get_future().wait();
      return Status();
    });
    file_system.on_lock = [&](bool is_held) { is_locked = is_held; };
    const CacheOptions options{
        .lock_wait = std::chrono::milliseconds(1), .commit_delay = std::chrono::hours(1), .file_system = &file_system};
    std::optional<WeightCache> cache(std::in_place, path_, options);
    Loaded inherited(1, &*cache);
    calls_left = step;
    std::future<void> worker = std::async(std::launch::async, [&] {
      const Loaded second(2, &*cache);
      EXPECT_EQ(cache->Commit().message() + cache->Prune().message(), "");
      if (calls_left.exchange(-1) >= 0) stopped.set_value(false);
    });
    finished = !stopped.get_future().get();
    if (finished) worker.wait();
    const bool was_locked = is_locked;
    EXPECT_EQ(Await(Spawn([&] { return UseAndClose(cache, inherited, /*expect_mapped=*/!was_locked); })), 0);
    const bool is_still_locked = !Must(Must(HostFileSystem().Open(path_, FileSystem::Mode::kRead))->TryLock());
    EXPECT_TRUE(was_locked || !is_still_locked) << "the child left a lock behind";
    resumed.set_value();
    worker.get();
    cache.reset();
    ExpectSoundAndWarm({1, 2});
    if (!was_locked) ExpectSoundAndWarm({7});
  }
  EXPECT_GT(step, 25);
}

TEST_F(Fork, ACacheGivenAsADescriptorOrAsNothingWorksInTheChild) {
  const int descriptor = open(path_.c_str(), O_RDWR | O_CREAT, 0600);
  for (const bool has_file : {true, false}) {
    std::optional<WeightCache> cache;
    has_file ? cache.emplace(DuplicateDescriptor(descriptor), QuickOptions()) : cache.emplace();
    Loaded inherited(1, &*cache);
    EXPECT_EQ(Await(Spawn([&] { return UseAndClose(cache, inherited, has_file); })), 0);
    EXPECT_EQ(Loaded(7, &*cache).stats().hits, has_file ? kSmallModelEntries : 0);
  }
  close(descriptor);
  ExpectSoundAndWarm({1, 7});
}

TEST_F(Fork, AChildThatClosesADescriptorLeavesItsParentsLock) {
  const int descriptor = open(path_.c_str(), O_RDWR | O_CREAT, 0600);
  std::unique_ptr<File> file = Must(DuplicateDescriptor(descriptor));
  close(descriptor);
  ASSERT_TRUE(Must(file->TryLock()));
  EXPECT_EQ(Await(Spawn([&] { return file.reset(), true; })), 0);
  EXPECT_FALSE(Must(Must(HostFileSystem().Open(path_, FileSystem::Mode::kRead))->TryLock()));
}

}  // namespace
}  // namespace tare::test
