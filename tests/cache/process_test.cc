// Real processes on one cache file: killed, suspended and racing.

#include <fcntl.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "tests/support/children.h"
#include "tests/support/running.h"
#include "tests/support/watched_file_system.h"

namespace tare::test {
namespace {

// Loads model 1 and compacts the cache, sending itself a signal before the nth call that changes a file.
bool WriteUntilSignal(const std::string& path, int nth, int signal) {
  WatchedFileSystem file_system([&](const FileCall& call) {
    if (call.kind >= FileCall::kWrite && nth-- == 0) raise(signal);
    return Status();
  });
  WeightCache cache(path, {.commit_delay = std::chrono::hours(1), .file_system = &file_system});
  return Loaded(1, &cache).IsRight() && cache.Commit().ok() && cache.Prune().ok();
}

TEST(Processes, AWriterMayBeKilledAtEveryStep) {
  int step = 0;
  for (bool finished = false; !finished; ++step) {
    SCOPED_TRACE(step);
    const tools::ScratchFolder folder = Scratch();
    const int status = Await(Spawn([&] { return WriteUntilSignal(folder / "cache", step, SIGKILL); }));
    finished = status == 0;
    ASSERT_TRUE(finished || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
    EXPECT_EQ(Launch(folder / "cache").fallback_reason, "");
    EXPECT_EQ(Launch(folder / "cache").hits, kSmallModelEntries);
    WeightCache cache(folder / "cache", QuickOptions());
    EXPECT_THAT(Must(cache.Verify()).damage, testing::IsEmpty());
    Must(cache.Prune());
    EXPECT_FALSE(std::filesystem::exists(folder / "cache.tare-copy"));
  }
  EXPECT_GT(step, 25);
}

TEST(Processes, ASuspendedWriterIsNotWaitedForForever) {
  const tools::ScratchFolder folder = Scratch();
  const pid_t writer = Spawn([&] { return WriteUntilSignal(folder / "cache", 4, SIGSTOP); });
  ASSERT_TRUE(WIFSTOPPED(Await(writer, WUNTRACED)));
  CacheOptions options = QuickOptions();
  options.lock_wait = std::chrono::milliseconds(20);
  EXPECT_THAT(Launch(folder / "cache", 1, options).fallback_reason, testing::HasSubstr("locked"));
  kill(writer, SIGCONT);
  EXPECT_EQ(Await(writer), 0);
  EXPECT_EQ(Launch(folder / "cache").hits, kSmallModelEntries);
}

TEST(Processes, AnInheritedFileDoesNotShareItsLock) {
  const tools::ScratchFolder folder = Scratch();
  const auto by_path = Must(HostFileSystem().Open(folder / "cache", FileSystem::Mode::kCreatePrivate));
  ASSERT_TRUE(Must(by_path->TryLock()));
  EXPECT_EQ(Await(Spawn([&] { return !Must(by_path->TryLock()); })), 0);
  by_path->Unlock();
  EXPECT_EQ(Await(Spawn([&] { return Must(by_path->TryLock()); })), 0);

  const int passed = open((folder / "cache").c_str(), O_RDWR);
  ASSERT_EQ(flock(passed, LOCK_EX), 0);
  EXPECT_EQ(Await(Spawn([&] { return !Must(Must(DuplicateDescriptor(passed))->TryLock()); })), 0);
  close(passed);
}

TEST(Processes, ACommitSyncsWhatADeadWriterLeft) {
  const tools::ScratchFolder folder = Scratch();
  Await(Spawn([&] {
    WeightCache cache(folder / "cache", QuickOptions());
    return Loaded(1, &cache).IsRight() && raise(SIGKILL) == 0;
  }));
  WeightCache cache(folder / "cache", QuickOptions());
  ASSERT_EQ(Must(cache.Info()).synced_bytes, 0);
  Must(cache.Commit());
  EXPECT_EQ(Must(cache.Info()).synced_bytes, std::filesystem::file_size(folder / "cache"));
}

TEST(Processes, EightColdStartsStoreEachEntryOnce) {
  constexpr uint32_t kModels = 6;
  const tools::ScratchFolder folder = Scratch();
  for (uint32_t model = 0; model < kModels; ++model) Launch(folder / "alone", model);
  std::filesystem::create_symlink("cache", folder / "link");  // dangling at first
  CacheOptions options = QuickOptions();
  options.lock_wait = std::chrono::minutes(1);

  std::array<int, 2> gate{};
  ASSERT_EQ(pipe(gate.data()), 0);
  std::vector<pid_t> children(8);
  for (size_t i = 0; i < children.size(); ++i) {
    children[i] = Spawn([&] {
      close(gate[1]);
      char nothing = 0;
      bool fine = read(gate[0], &nothing, 1) == 0;
      for (uint32_t model = 0; model < kModels; ++model)
        fine &= Launch(folder / (i % 2 ? "link" : "cache"), model, options).heap_bytes == 0;
      return fine;
    });
  }
  close(gate[0]);
  close(gate[1]);
  for (pid_t child : children) EXPECT_EQ(Await(child), 0);
  EXPECT_EQ(std::filesystem::file_size(folder / "cache"), std::filesystem::file_size(folder / "alone"));

  Must(WeightCache(folder / "link", options).Prune());
  EXPECT_TRUE(std::filesystem::is_symlink(folder / "link"));
  EXPECT_EQ(Launch(folder / "cache", 5).misses, 0);
}

TEST(Processes, ASupersededCompactionPublishesNothing) {
  const tools::ScratchFolder folder = Scratch();
  const std::string path = folder / "cache";
  for (uint32_t model : {1, 2}) Launch(path, model);
  bool has_interrupted = false;
  WatchedFileSystem interrupter([&](const FileCall& call) {
    if (call.kind == FileCall::kSync && !std::exchange(has_interrupted, true)) {
      Must(WeightCache(path, QuickOptions()).Prune());
      Launch(path, 3);
    }
    return Status();
  });
  EXPECT_FAILS(WeightCache(path, {.file_system = &interrupter}).Prune(0), "another process is compacting");
  for (uint32_t model : {1, 2, 3}) EXPECT_EQ(Launch(path, model).misses, 0) << model;
}

TEST(Processes, TheFirstReleasesCopyIsRemovedOnlyOnceItsWriterIsGone) {
  const tools::ScratchFolder folder = Scratch();
  Launch(folder / "cache");
  auto copy = Must(HostFileSystem().Open(folder / "cache.compacting", FileSystem::Mode::kCreatePrivate));
  ASSERT_TRUE(Must(copy->TryLock()));
  for (const bool is_alive : {true, false}) {
    if (!is_alive) copy.reset();
    Must(WeightCache(folder / "cache", QuickOptions()).Prune());
    EXPECT_EQ(std::filesystem::exists(folder / "cache.compacting"), is_alive);
  }
}

TEST(Processes, WritersAndCompactorsLoseNothing) {
  const tools::ScratchFolder folder = Scratch();
  CacheOptions options = QuickOptions();
  options.lock_wait = std::chrono::minutes(1);
  std::vector<pid_t> children(4);
  for (uint32_t i = 0; i < children.size(); ++i) {
    children[i] = Spawn([&] {
      WeightCache cache(folder / "cache", options);
      bool fine = true;
      for (uint32_t model = 5 * i; model < 5 * i + 5; ++model) {
        Loaded loaded(model, &cache);
        (void)cache.Prune();  // refused while another process is at it
        fine &= loaded.IsRight() && loaded.stats().heap_bytes == 0;
      }
      return fine;
    });
  }
  for (pid_t child : children) EXPECT_EQ(Await(child), 0);
  for (uint32_t model = 0; model < 20; ++model) EXPECT_EQ(Launch(folder / "cache", model).misses, 0) << model;
}

}  // namespace
}  // namespace tare::test
