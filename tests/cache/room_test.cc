// Eviction where it is hardest: on a disk with no room for a second copy, and under a clock that was wrong.

#include <sys/stat.h>

#include <fstream>
#include <map>
#include <set>
#include <sstream>

#include "tests/support/running.h"
#include "tests/support/watched_file_system.h"

namespace tare::test {
namespace {

namespace fs = std::filesystem;

// A folder that holds `capacity` bytes. As on a real disk, a removed file counts until it is closed and unmapped.
class SmallDisk {
 public:
  // A disk under a quota says that it has more room than it gives.
  SmallDisk(uint64_t capacity, bool has_quota) : capacity_(capacity) {
    if (!has_quota) file_system_.free_bytes = [this] { return capacity_ - std::min(capacity_, Used()); };
  }

  std::string path() const { return folder_ / "cache"; }
  uint64_t largest_cache() const { return largest_cache_; }
  CacheOptions options(uint64_t cap) {
    return {.max_bytes = cap, .commit_delay = std::chrono::hours(1), .file_system = &file_system_};
  }

 private:
  Status OnCall(const FileCall& call) {
    if (call.kind == FileCall::kRename || call.kind == FileCall::kRemove) Used();
    if (call.kind != FileCall::kWrite || call.path.ends_with(".used")) return {};
    const uint64_t end = call.offset + call.bytes.size();
    if (end > fs::file_size(call.path) && Used() + end - fs::file_size(call.path) > capacity_)
      return IoError("no space");
    largest_cache_ = std::max(largest_cache_, end);
    return {};
  }

  uint64_t Used() {
    std::set<uint64_t> held;
    struct stat facts {};
    for (const std::string& name : {path(), cache::Replacement::PathBeside(path())}) {
      if (stat(name.c_str(), &facts) != 0) continue;
      sizes_[facts.st_ino] = facts.st_size;
      held.insert(facts.st_ino);
    }
    std::ifstream maps("/proc/self/maps");
    for (std::string line, field; std::getline(maps, line);) {
      if (line.find(path() + " (deleted)") == std::string::npos) continue;
      uint64_t inode = 0;
      std::istringstream(line) >> field >> field >> field >> field >> inode;
      held.insert(inode);
    }
    uint64_t used = 0;
    for (const uint64_t inode : held) used += sizes_[inode];
    return used;
  }

  uint64_t capacity_;
  uint64_t largest_cache_ = 0;
  std::map<uint64_t, uint64_t> sizes_;  // by inode
  tools::ScratchFolder folder_ = Scratch();
  WatchedFileSystem file_system_{[this](const FileCall& call) { return OnCall(call); }};
};

class Room : public testing::Test {
 protected:
  static uint64_t SizeOfOneModel() {
    const tools::ScratchFolder folder = Scratch();
    Launch(folder / "cache");
    return fs::file_size(folder / "cache");
  }

  const uint64_t model_ = SizeOfOneModel();
};

TEST_F(Room, TheCapHoldsAndTheModelInUseGetsWarmOnAnyDisk) {
  for (uint32_t seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const uint64_t cap = Between(random, model_ * 5 / 4, model_ * 4);
    const bool has_quota = seed % 3 == 0;
    // A disk that tells its size may even be smaller than the cap.
    SmallDisk disk(Between(random, has_quota ? cap : model_ * 5 / 4, cap * 3 / 2), has_quota);
    for (int launch = 0; launch < 8; ++launch) {
      const uint32_t model = Between(random, 1, 6);
      // Entries may turn out larger than foreseen, and the old file is then held until the model closes.
      if (Launch(disk.path(), model, disk.options(cap)).heap_bytes != 0 ||
          Launch(disk.path(), model, disk.options(cap)).misses != 0) {
        ASSERT_EQ(Launch(disk.path(), model, disk.options(cap)).heap_bytes, 0) << launch;
      }
      ASSERT_EQ(Launch(disk.path(), model, disk.options(cap)).misses, 0) << launch;
    }
    EXPECT_LE(disk.largest_cache(), cap);
    EXPECT_THAT(Must(WeightCache(disk.path(), QuickOptions()).Verify()).damage, testing::IsEmpty());
    EXPECT_FALSE(fs::exists(cache::Replacement::PathBeside(disk.path())));
  }
}

TEST_F(Room, RoomIsMadeBeforeAnythingIsStored) {
  const uint64_t cap = 3 * model_ + 100;
  SmallDisk disk(cap, /*has_quota=*/false);
  for (uint32_t model = 1; model <= 5; ++model) {
    EXPECT_EQ(Launch(disk.path(), model, disk.options(cap)).fallback_reason, "") << model;
    EXPECT_EQ(Launch(disk.path(), model, disk.options(cap)).misses, 0) << model;
  }
}

// As in ExecuTorch, where each payload is a load, and those before it keep the old file on the disk.
TEST_F(Room, AModelOfSeveralLoadsGetsWarmByItsThirdLaunch) {
  const uint64_t cap = model_ * 7 / 2;
  SmallDisk disk(cap, /*has_quota=*/false);
  for (uint32_t old : {11, 12}) Launch(disk.path(), old, disk.options(cap));
  uint64_t misses = 0;
  for (int launch = 0; launch < 3; ++launch) {
    WeightCache cache(disk.path(), disk.options(cap));
    std::vector<Loaded> payloads;
    misses = 0;
    for (uint32_t model : {1, 2, 3}) misses += payloads.emplace_back(model, &cache).stats().misses;
    for (Loaded& payload : payloads) EXPECT_TRUE(payload.IsRight());
  }
  EXPECT_EQ(misses, 0);
  EXPECT_LE(disk.largest_cache(), cap);
}

TEST_F(Room, ALoweredCapIsMetByAWarmLoad) {
  SmallDisk disk(4 * model_, /*has_quota=*/false);
  for (uint32_t model : {1, 2, 3, 4}) Launch(disk.path(), model, disk.options(cache::kUnlimited));
  EXPECT_EQ(Launch(disk.path(), 2, disk.options(2 * model_)).fallback_reason, "");
  EXPECT_LE(fs::file_size(disk.path()), 2 * model_);
  EXPECT_EQ(Launch(disk.path(), 2, disk.options(2 * model_)).misses, 0);
}

TEST_F(Room, PruningKeepsWhatItHasRoomToCopy) {
  for (const bool has_quota : {false, true}) {
    for (const uint64_t spare : {uint64_t{0}, model_ * 3}) {
      SCOPED_TRACE(Concat(spare, has_quota ? " under a quota" : ""));
      SmallDisk disk(6 * model_ - 5 * cache::kHeaderSize + spare, has_quota);
      for (uint32_t model = 1; model <= 6; ++model) Launch(disk.path(), model, disk.options(cache::kUnlimited));
      Must(WeightCache(disk.path(), disk.options(cache::kUnlimited)).Prune(5 * model_));
      EXPECT_LE(fs::file_size(disk.path()), 5 * model_);
      EXPECT_THAT(Must(WeightCache(disk.path(), QuickOptions()).Verify()).damage, testing::IsEmpty());
      EXPECT_EQ(Launch(disk.path(), 6).hits, spare == 0 ? 0 : kSmallModelEntries);
    }
  }
}

TEST_F(Room, PruningWithNothingToEvictLosesNoGoodEntry) {
  for (const bool has_quota : {false, true}) {
    SmallDisk disk(2 * model_ + 1000, has_quota);
    for (uint32_t model : {1, 2}) Launch(disk.path(), model, disk.options(cache::kUnlimited));
    std::string damaged = Contents(disk.path());
    damaged[200] ^= 1;
    Overwrite(disk.path(), damaged);
    Must(WeightCache(disk.path(), disk.options(cache::kUnlimited)).Prune());
    const CacheInfo pruned = Must(WeightCache(disk.path(), QuickOptions()).Verify());
    EXPECT_THAT(pruned.damage, testing::IsEmpty());
    EXPECT_EQ(pruned.entries, 2 * kSmallModelEntries - 1);
  }
}

// As if the file's entries had been stored, and last used, a year from now.
void DateAYearAhead(const std::string& path) {
  const auto file = Must(HostFileSystem().Open(path, FileSystem::Mode::kUpdate));
  for (const cache::Slot& slot : Must(cache::Catalog::Read(*file)).Slots()) {
    cache::RecordHeader header = *cache::ReadEntryHeader(*file, slot);
    header.used_at += uint64_t{365} * 24 * 3600 * 1'000'000;
    Must(cache::WriteRecordHeader(*file, slot.offset, header));
  }
  fs::remove(cache::UseLog::PathBeside(path));
}

TEST_F(Room, EntriesFromTheFutureAreEvictedFirst) {
  const tools::ScratchFolder folder = Scratch();
  const std::string path = folder / "cache";
  CacheOptions options = QuickOptions();
  options.max_bytes = model_ * 9 / 2;
  for (uint32_t model : {1, 2, 3, 4}) Launch(path, model, options);
  DateAYearAhead(path);
  for (uint32_t model : {1, 5}) Launch(path, model, options);
  for (uint32_t kept : {4, 1, 5}) EXPECT_EQ(Launch(path, kept, options).misses, 0) << kept;

  DateAYearAhead(path);
  Launch(path, 1);
  Must(WeightCache(path, QuickOptions()).Prune(model_ + 1000));
  EXPECT_EQ(Launch(path, 1).misses, 0);
}

TEST(Eviction, WhatIsInUseComesFirstAndTheFutureLast) {
  constexpr uint64_t kNow = uint64_t{1} << 50, kMinute = 60'000'000;
  for (uint32_t seed = 0; seed < 200; ++seed) {
    Random random(seed);
    std::vector<cache::Candidate> candidates;
    std::vector<std::tuple<bool, bool, uint64_t>> ranks;  // in use, in the past, time
    cache::Budget budget{.max_bytes = Between(random, 0, 20000)};
    for (uint64_t i = 0; i < 20; ++i) {
      const uint64_t distance = kMinute * (20 * Between(random, 1, 1000) + i);
      const bool in_use = Between(random, 0, 4) == 0, is_past = in_use || Between(random, 0, 1) == 0;
      candidates.push_back({{{i, 0}, i, Between(random, 1, 1500), i}, is_past ? kNow - distance : kNow + distance});
      ranks.emplace_back(in_use, is_past, candidates.back().last_use);
      if (in_use) budget.in_use.insert({i, 0});
    }
    cache::CorrectFutureUses(candidates, kNow);
    std::set<uint64_t> kept;
    uint64_t cost = cache::kCostOfFile;
    for (const cache::Candidate& survivor : cache::ChooseSurvivors(candidates, budget)) {
      EXPECT_LE(survivor.last_use, kNow);
      kept.insert(survivor.slot.offset);
      cost += cache::CostOfEntry(survivor.slot.size);
    }
    EXPECT_TRUE(kept.empty() || cost <= budget.max_bytes) << seed;
    for (uint64_t i = 0; i < ranks.size(); ++i) {
      for (const uint64_t survivor : kept) ASSERT_TRUE(kept.contains(i) || ranks[i] < ranks[survivor]) << seed;
    }
  }
}

}  // namespace
}  // namespace tare::test
