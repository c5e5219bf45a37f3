// What a cache owes the process and the system that it lives in.

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>

#include <thread>

#include "tests/support/children.h"
#include "tests/support/running.h"
#include "tests/support/watched_file_system.h"

namespace tare::test {
namespace {

namespace fs = std::filesystem;

class CacheHost : public testing::Test {
 protected:
  static bool AwaitSync(WeightCache& cache) {
    const auto is_synced = [&] { return Must(cache.Info()).synced_bytes == Must(cache.Info()).file_bytes; };
    for (int polls = 0; polls < 60000 && !is_synced(); ++polls)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return is_synced();
  }

  tools::ScratchFolder folder_ = Scratch();
  std::string path_ = folder_ / "cache";
};

// iOS ends an app that is suspended with a lock in a shared container.
TEST_F(CacheHost, LocksAreTakenOnlyInTheAppsCallsAndNotHeldOverSlowWork) {
  Launch(path_, 1);
  const uint64_t cap = 3 * fs::file_size(path_);
  Overwrite(path_, Contents(path_).replace(200, 4, "flaw"));
  std::atomic<int> held = 0, taken = 0, compactions = 0;
  const std::thread::id app = std::this_thread::get_id();
  WatchedFileSystem watcher([&](const FileCall& call) {
    const bool is_slow = call.kind == FileCall::kSync || call.kind == FileCall::kSyncName ||
                         (call.kind == FileCall::kWrite && call.path.ends_with(".tare-copy"));
    EXPECT_FALSE(is_slow && held != 0 && std::this_thread::get_id() == app) << call.kind << " " << call.path;
    compactions += call.kind == FileCall::kRename;
    return Status();
  });
  watcher.on_lock = [&](bool is_held) {
    EXPECT_EQ(std::this_thread::get_id(), app);
    held += is_held ? 1 : -1;
    taken += is_held;
  };
  WeightCache cache(path_, {.max_bytes = cap, .commit_delay = std::chrono::milliseconds(1), .file_system = &watcher});
  for (uint32_t model = 1; model <= 6; ++model) {
    EXPECT_EQ(Loaded(model, &cache).stats().heap_bytes, 0);
    EXPECT_EQ(held, 0);
    ASSERT_TRUE(AwaitSync(cache));
    EXPECT_THAT(Must(WeightCache(path_, QuickOptions()).Verify()).damage, testing::IsEmpty());
  }
  EXPECT_GT(taken, 0);
  EXPECT_GT(compactions, 0);
}

TEST_F(CacheHost, AnAppThatNeverClosesLeavesAnIndex) {
  WatchedFileSystem never_syncing;
  WeightCache cache(path_, {.commit_delay = std::chrono::milliseconds(1), .file_system = &never_syncing});
  for (uint32_t model = 0; model < 20; ++model) Loaded(model, &cache).stats();
  ASSERT_TRUE(AwaitSync(cache));
  size_t reads = 0;
  WatchedFileSystem counter([&](const FileCall& call) { return reads += call.kind == FileCall::kRead, Status(); });
  EXPECT_EQ(Must(WeightCache(path_, {.file_system = &counter}).Info()).entries, 20 * kSmallModelEntries);
  EXPECT_LT(reads, 20);
}

TEST_F(CacheHost, NoFileTakesTheNumberOfAClosedStandardStream) {
  for (unsigned closed = 1; closed < 8; ++closed) {
    fs::remove(path_);
    const int passed = open((folder_ / "passed").c_str(), O_RDWR | O_CREAT, 0600);
    const auto are_closed = [&] {
      for (int stream = 0; stream < 3; ++stream) {
        if ((closed >> stream & 1) != 0 && fcntl(stream, F_GETFD) >= 0) return false;
      }
      return true;
    };
    const pid_t child = Spawn([&] {
      for (int stream = 0; stream < 3; ++stream) {
        if ((closed >> stream & 1) != 0) close(stream);
      }
      bool fine = true;
      WatchedFileSystem watcher([&](const FileCall&) { return fine &= are_closed(), Status(); });
      WeightCache by_path(path_, {.commit_delay = std::chrono::hours(1), .file_system = &watcher});
      WeightCache by_descriptor(DuplicateDescriptor(passed), QuickOptions());
      for (WeightCache* cache : {&by_path, &by_descriptor}) fine &= Loaded(1, cache).stats().heap_bytes == 0;
      const ModelBytes model = Must(ModelBytes::FromPath(path_));
      return by_path.Prune().ok() && fine && are_closed();
    });
    EXPECT_EQ(Await(child), 0) << closed;
    close(passed);
  }
}

TEST_F(CacheHost, WithoutAThreadTheSyncWaitsForTheClose) {
  const pid_t child = Spawn([&] {
    pthread_attr_t vast_stack;
    pthread_attr_init(&vast_stack);
    pthread_attr_setstacksize(&vast_stack, SIZE_MAX / 4);
    pthread_setattr_default_np(&vast_stack);
    EXPECT_THROW(std::thread([] {}).join(), std::system_error);
    return Launch(path_).heap_bytes == 0;
  });
  EXPECT_EQ(Await(child), 0);
  EXPECT_EQ(Must(WeightCache(path_, QuickOptions()).Info()).synced_bytes, fs::file_size(path_));
}

// Root gives the cache to another user first. Anyone else can check only the mode.
TEST_F(CacheHost, UpkeepKeepsTheOwnerAndModeOfEveryFile) {
  const auto describe = [](const std::string& path) {
    struct stat facts {};
    EXPECT_EQ(stat(path.c_str(), &facts), 0) << path;
    return std::tuple(facts.st_uid, facts.st_gid, facts.st_mode);
  };
  Launch(path_);
  ASSERT_TRUE(geteuid() != 0 || chown(path_.c_str(), 1234, 5678) == 0);
  ASSERT_EQ(chmod(path_.c_str(), 0640), 0);
  const auto users = describe(path_);
  WatchedFileSystem watcher([&](const FileCall& call) {
    if (call.kind == FileCall::kWrite && call.path.ends_with(".tare-copy")) {
      EXPECT_EQ(describe(call.path), users) << "a copy may be left behind";
    }
    return Status();
  });
  Must(WeightCache(path_, {.file_system = &watcher}).Prune());
  EXPECT_EQ(Launch(path_).misses, 0);
  for (const auto& file : fs::directory_iterator(folder_ / ".")) EXPECT_EQ(describe(file.path()), users) << file.path();
  EXPECT_TRUE(fs::exists(path_ + ".used"));
}

TEST_F(CacheHost, ACopyIsNeverWrittenThroughALink) {
  Launch(path_);
  Overwrite(folder_ / "notes", "mine");
  fs::create_symlink("notes", cache::Replacement::PathBeside(path_));
  Must(WeightCache(path_, QuickOptions()).Prune());
  EXPECT_EQ(Contents(folder_ / "notes"), "mine");
  EXPECT_EQ(Launch(path_).misses, 0);
}

TEST_F(CacheHost, ATableIsWrittenInSmallPiecesAndCheckedByReading) {
  constexpr size_t kPiece = 64 << 10;
  size_t largest_write = 0;
  WatchedFileSystem watcher([&](const FileCall& call) {
    largest_write = std::max(largest_write, call.offset % kPiece + call.bytes.size());
    return Status();
  });
  const std::vector<std::byte> table(5 * kPiece + 1, std::byte{7});
  const Digest key = DigestOf(table);
  WeightCache(path_, {.file_system = &watcher}).Store({key}, Must(Block::CopyOf(table)), cache::EntryUse::kSparse);
  EXPECT_EQ(largest_write, kPiece);
  const WeightCache::Entry found = WeightCache(path_, QuickOptions()).Find(key, cache::EntryUse::kSparse);
  ASSERT_NE(found, nullptr);
  EXPECT_TRUE(std::ranges::equal(found->data.bytes, table));
  Overwrite(folder_ / "damaged", Contents(path_).replace(4 * kPiece, 4, "flaw"));
  EXPECT_EQ(WeightCache(folder_ / "damaged", QuickOptions()).Find(key, cache::EntryUse::kSparse), nullptr);
}

}  // namespace
}  // namespace tare::test
