// A cache file that is damaged, or a file system that fails.

#include <sys/resource.h>
#include <sys/stat.h>

#include "backend/formats/tare_file.h"
#include "tests/support/running.h"
#include "tests/support/watched_file_system.h"

namespace tare::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::IsEmpty;

class CacheFaults : public testing::Test {
 protected:
  std::vector<std::string> Damage() const { return Must(WeightCache(path_, QuickOptions()).Verify()).damage; }

  CacheStats LaunchWith(const WatchedFileSystem::Hook& hook, uint32_t seed = 1) const {
    WatchedFileSystem file_system(hook);
    CacheOptions options = QuickOptions();
    options.file_system = &file_system;
    return Launch(path_, seed, options);
  }

  // Fails every call of one kind.
  CacheStats LaunchWithout(FileCall::Kind kind, const char* reason, uint32_t seed = 1) const {
    return LaunchWith([&](const FileCall& call) { return call.kind == kind ? IoError(reason) : Status(); }, seed);
  }

  // The next launch works, and the one after is warm and leaves the file as it is.
  void ExpectHeals() const {
    Launch(path_);
    const std::string healed = Contents(path_);
    EXPECT_EQ(Launch(path_).hits, kSmallModelEntries);
    EXPECT_TRUE(Contents(path_) == healed);
  }

  tools::ScratchFolder folder_ = Scratch();
  std::string path_ = folder_ / "cache";
};

TEST_F(CacheFaults, AChangedByteIsFoundAndCostsAtMostItsEntry) {
  for (bool indexed : {false, true}) {
    fs::remove(path_);
    Launch(path_);
    if (indexed) Must(WeightCache(path_, QuickOptions()).Prune());
    const std::string intact = Contents(path_);
    for (size_t at = 0; at < intact.size(); at += at < 130 || at + 400 > intact.size() ? 3 : 61) {
      SCOPED_TRACE(Concat("byte ", at, indexed ? " with" : " without", " an index"));
      std::string damaged = intact;
      damaged[at] ^= 0x10;
      Overwrite(path_, damaged);
      ASSERT_THAT(Damage(), testing::Not(IsEmpty()));
      const CacheStats stats = Launch(path_);
      ASSERT_LE(stats.misses, at < cache::kHeaderSize ? 0 : 1);
      ASSERT_EQ(stats.fallback_reason, "");
      ASSERT_THAT(Damage(), IsEmpty());
      ASSERT_EQ(Launch(path_).misses, 0);
    }
  }
}

TEST_F(CacheFaults, ALostFirstBlockIsRepairedInPlace) {
  Launch(path_);
  Overwrite(path_, Contents(path_).replace(0, 512, 512, '\0'));
  const CacheStats stats = Launch(path_);
  EXPECT_EQ(stats.fallback_reason, "");
  EXPECT_GT(stats.hits, 0);
  ExpectHeals();
}

TEST_F(CacheFaults, CompactionKeepsThePermissionsAndWhatIsInUse) {
  WeightCache cache(path_, QuickOptions());
  const Loaded first_and_still_running(1, &cache);
  const uint64_t room_for_one = fs::file_size(path_) + 1000;
  EXPECT_TRUE(Loaded(2, &cache).IsRight());
  const fs::perms shared = fs::perms::owner_read | fs::perms::owner_write | fs::perms::group_read;
  fs::permissions(path_, shared);
  Must(cache.Prune(room_for_one));
  EXPECT_EQ(fs::status(path_).permissions(), shared);
  EXPECT_EQ(Launch(path_, 1).misses, 0);
}

TEST_F(CacheFaults, AFileCutAnywhereKeepsItsWholeEntries) {
  Launch(path_);
  const std::string intact = Contents(path_);
  uint64_t most_hits = 0;
  for (size_t size = 0; size < intact.size(); size += size < 140 ? 1 : 59) {
    SCOPED_TRACE(size);
    Overwrite(path_, intact.substr(0, size));
    CacheOptions options = QuickOptions();
    options.verify_weights = false;  // the cut must not pass for synced
    const CacheStats stats = Launch(path_, 1, options);
    ASSERT_GE(stats.hits, most_hits);
    ASSERT_EQ(stats.fallback_reason, "");
    most_hits = stats.hits;
    ASSERT_THAT(Damage(), IsEmpty());
    ASSERT_EQ(Launch(path_, 1, options).misses, 0);
  }
  EXPECT_EQ(most_hits, kSmallModelEntries - 1);
}

TEST_F(CacheFaults, AnOpenCacheNoticesThatItsFileWasCut) {
  WeightCache cache(path_, QuickOptions());
  EXPECT_EQ(Loaded(1, &cache).stats().misses, kSmallModelEntries);
  Must(cache.Commit());
  fs::resize_file(path_, 100);
  EXPECT_TRUE(Loaded(1, &cache).IsRight());
  EXPECT_EQ(Loaded(1, &cache).stats().hits, kSmallModelEntries);
}

TEST_F(CacheFaults, SkippingChecksumsTrustsOnlySyncedEntries) {
  CacheOptions options = QuickOptions();
  options.verify_weights = false;
  for (bool synced : {true, false}) {
    fs::remove(path_);
    synced ? Launch(path_) : LaunchWith([syncs = 0](const FileCall& call) mutable {
      return call.kind == FileCall::kSync && syncs++ > 0 ? IoError("no sync") : Status();
    });
    std::string damaged = Contents(path_);
    damaged.back() = 1;  // in padding, which the checksum covers and no result depends on
    Overwrite(path_, damaged);
    EXPECT_EQ(Launch(path_, 1, options).misses, synced ? 0 : 1);
  }
}

TEST_F(CacheFaults, AFullDiskLeavesTheRestInMemory) {
  Launch(path_);
  const uint64_t needed = fs::file_size(path_);
  for (uint64_t room = 0; room < needed; room += room < 100 ? 20 : 500) {
    SCOPED_TRACE(room);
    fs::remove(path_);
    const CacheStats stats = LaunchWith([&](const FileCall& call) {
      return call.kind == FileCall::kWrite && call.offset + call.bytes.size() > room ? IoError("no space") : Status();
    });
    EXPECT_EQ(stats.fallback_reason, "no space");
    EXPECT_GT(stats.heap_bytes, 0);
    ExpectHeals();
    EXPECT_EQ(fs::file_size(path_), needed) << "a failed append is taken back";
  }
}

TEST_F(CacheFaults, AFileSizeLimitRaisesNoSignal) {
  rlimit old{};
  getrlimit(RLIMIT_FSIZE, &old);
  const rlimit small{3000, old.rlim_max};
  setrlimit(RLIMIT_FSIZE, &small);
  const CacheStats stats = Launch(path_);
  setrlimit(RLIMIT_FSIZE, &old);
  EXPECT_THAT(stats.fallback_reason, HasSubstr("File too large"));
  ExpectHeals();
}

TEST_F(CacheFaults, AnyOneCallMayFail) {
  for (bool warm : {false, true}) {
    for (int nth = 0, calls = 1; nth < calls; ++nth) {
      SCOPED_TRACE(Concat("call ", nth, warm ? ", warm" : ", cold"));
      fs::remove(path_);
      if (warm) Launch(path_);
      int count = 0;
      const CacheStats stats =
          LaunchWith([&](const FileCall&) { return count++ == nth ? IoError("broken") : Status(); });
      calls = std::max(calls, count);
      EXPECT_EQ(stats.fallback_reason.ends_with("broken"), stats.heap_bytes != 0) << stats.fallback_reason;
      EXPECT_EQ(stats.fallback_reason.empty(), stats.heap_bytes == 0);
      ExpectHeals();
    }
  }
}

TEST_F(CacheFaults, WithoutMappingsEntriesAreReadIntoMemory) {
  for (const uint64_t hits : {size_t{0}, kSmallModelEntries}) {
    const CacheStats stats = LaunchWithout(FileCall::kMap, "no mapping");
    EXPECT_EQ(stats.hits, hits);
    EXPECT_EQ(stats.mapped_bytes, 0);
    EXPECT_EQ(stats.fallback_reason, "no mapping");
  }
}

TEST_F(CacheFaults, AReadOnlyCacheServesWhatItHas) {
  EXPECT_EQ(LaunchWithout(FileCall::kOpenToWrite, "read-only folder").fallback_reason, "read-only folder");
  EXPECT_FALSE(fs::exists(path_));
  Launch(path_);
  EXPECT_EQ(LaunchWithout(FileCall::kOpenToWrite, "read-only").fallback_reason, "");

  fs::resize_file(path_, fs::file_size(path_) - 100);
  const std::string lacking_one = Contents(path_);
  const CacheStats stats = LaunchWithout(FileCall::kOpenToWrite, "read-only");
  EXPECT_EQ(stats.hits, kSmallModelEntries - 1);
  EXPECT_GT(stats.mapped_bytes, 0);
  EXPECT_EQ(stats.fallback_reason, "read-only");
  EXPECT_TRUE(Contents(path_) == lacking_one);
}

TEST_F(CacheFaults, APathThatCannotHoldAFileIsExplained) {
  EXPECT_THAT(Launch(folder_ / "missing/cache").fallback_reason, HasSubstr("No such file"));
  EXPECT_THAT(Launch(folder_ / ".").fallback_reason, HasSubstr("directory"));
  EXPECT_THAT(Launch("/dev/null").fallback_reason, HasSubstr("not a file"));
  ASSERT_EQ(mkfifo(path_.c_str(), 0600), 0);
  EXPECT_THAT(Launch(path_).fallback_reason, HasSubstr("not a file"));
}

TEST_F(CacheFaults, SomeoneElsesFileIsNeverTouched) {
  Must(WriteTareFile(path_, {{"forward", SmallModel(1)}}));
  std::string later_version(cache::kHeaderSize, '\0');
  {
    const auto file = Must(HostFileSystem().Open(folder_ / "later", FileSystem::Mode::kCreate));
    Must(cache::WriteFileHeader(*file, {.version = cache::kFormatVersion + 1}));
    later_version = Contents(folder_ / "later");
  }
  for (const std::string& foreign :
       {Contents(path_), std::string("notes\n"), std::string(4096, '\0') + "weights", later_version}) {
    Overwrite(path_, foreign);
    EXPECT_THAT(Launch(path_).fallback_reason, HasSubstr("not a weight cache"));
    EXPECT_EQ(Launch(path_).hits, kSmallModelEntries) << "from a file beside it";
    Must(WeightCache(path_, QuickOptions()).Prune());
    Must(WeightCache(path_, QuickOptions()).Clear());
    EXPECT_TRUE(Contents(path_) == foreign);
  }
}

TEST_F(CacheFaults, AFileThatBecomesSomeoneElsesIsLeftAlone) {
  WeightCache cache(path_, QuickOptions());
  EXPECT_TRUE(Loaded(1, &cache).IsRight());
  const std::string foreign(100000, 'x');
  Overwrite(path_, foreign);
  EXPECT_THAT(Loaded(2, &cache).stats().fallback_reason, HasSubstr("weight cache"));
  EXPECT_FALSE(cache.Commit().ok());
  EXPECT_FALSE(cache.Prune().ok());
  EXPECT_FALSE(cache.Clear().ok());
  EXPECT_TRUE(Contents(path_) == foreign);
}

}  // namespace
}  // namespace tare::test
