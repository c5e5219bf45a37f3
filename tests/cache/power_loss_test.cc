// Records what a writer asks of the file system, and rebuilds the disk as a power loss at each step could leave it.

#include <map>
#include <utility>

#include "tests/support/running.h"
#include "tests/support/watched_file_system.h"

namespace tare::test {
namespace {

namespace fs = std::filesystem;

struct Event {
  FileCall::Kind kind;
  std::string name;
  uint64_t offset;
  std::string bytes;
  std::string new_name;
};

// A disk that keeps only what was synced. Of the rest, any sectors survive in any order, and a file has any
// length it had since its last sync.
class FakeDisk {
 public:
  explicit FakeDisk(const std::string& cache) {
    if (!cache.empty()) names_["cache"] = std::make_shared<Inode>(Inode{cache});
    name_history_ = {names_};
  }

  void Apply(const Event& event) {
    if (event.kind == FileCall::kOpenToWrite && !names_.contains(event.name)) {
      names_[event.name] = std::make_shared<Inode>();
    } else if (event.kind == FileCall::kRename) {
      names_[event.new_name] = names_.extract(event.name).mapped();
    } else if (event.kind == FileCall::kRemove) {
      names_.erase(event.name);
    } else if (event.kind == FileCall::kSyncName) {
      name_history_.clear();
    } else if (event.kind == FileCall::kWrite || event.kind == FileCall::kTruncate) {
      names_.at(event.name)->unsynced.push_back(event);
    } else if (event.kind == FileCall::kSync) {
      Inode& inode = *names_.at(event.name);
      for (const Event& change : std::exchange(inode.unsynced, {})) Change(inode.synced, change);
    }
    if (name_history_.empty() || name_history_.back() != names_) name_history_.push_back(names_);
  }

  void LosePower(Random& random, const tools::ScratchFolder& folder) const {
    for (const auto& [name, inode] : name_history_[Between(random, 0, name_history_.size() - 1)]) {
      std::string contents = inode->synced;
      std::string complete = contents;
      std::vector<size_t> lengths = {contents.size()};
      std::vector<Event> pieces;
      for (const Event& change : inode->unsynced) {
        Change(complete, change);
        lengths.push_back(complete.size());
        SplitIntoSectors(change, pieces);
      }
      std::ranges::shuffle(pieces, random);
      const size_t lost_in_eight = Between(random, 0, 4);
      for (const Event& piece : pieces) {
        if (Between(random, 1, 8) > lost_in_eight) Change(contents, piece);
      }
      contents.resize(
          lengths[Between(random, 0, 1) == 0 ? lengths.size() - 1 : Between(random, 0, lengths.size() - 1)]);
      Overwrite(folder / name, contents);
    }
  }

 private:
  struct Inode {
    std::string synced;
    std::vector<Event> unsynced;
  };
  using Names = std::map<std::string, std::shared_ptr<Inode>>;

  static void Change(std::string& contents, const Event& change) {
    const size_t end = change.offset + change.bytes.size();
    contents.resize(change.kind == FileCall::kTruncate ? end : std::max(end, contents.size()));
    contents.replace(change.offset, change.bytes.size(), change.bytes);
  }

  static void SplitIntoSectors(const Event& change, std::vector<Event>& pieces) {
    constexpr size_t kSector = 512;
    for (size_t at = 0, size = 0; at < change.bytes.size(); at += size) {
      size = kSector - (change.offset + at) % kSector;
      pieces.push_back({change.kind, change.name, change.offset + at, change.bytes.substr(at, size)});
    }
  }

  Names names_;
  std::vector<Names> name_history_;
};

// `before` is the cache file at the start, fully synced. It holds model 1 whole if `keeps_first_model`.
void LosePowerAtEveryStep(const std::string& before, bool keeps_first_model,
                          const std::function<void(WeightCache&)>& writer) {
  std::vector<Event> events;
  WatchedFileSystem recorder([&](const FileCall& call) {
    const bool changes =
        call.kind == FileCall::kOpenToWrite || (call.kind >= FileCall::kWrite && call.kind != FileCall::kLock);
    if (changes) {
      const std::string bytes(reinterpret_cast<const char*>(call.bytes.data()), call.bytes.size());
      events.push_back(
          {call.kind, fs::path(call.path).filename(), call.offset, bytes, fs::path(call.new_path).filename()});
    }
    return Status();
  });
  {
    const tools::ScratchFolder folder = Scratch();
    if (!before.empty()) Overwrite(folder / "cache", before);
    WeightCache cache(folder / "cache", {.commit_delay = std::chrono::hours(1), .file_system = &recorder});
    writer(cache);
  }
  ASSERT_GT(events.size(), 8);

  FakeDisk disk(before);
  for (size_t step = 0; step < events.size(); ++step) {
    disk.Apply(events[step]);
    for (uint32_t seed = 0; seed < 6; ++seed) {
      SCOPED_TRACE(Concat("step ", step, ", seed ", seed));
      const tools::ScratchFolder folder = Scratch();
      Random random(100 * step + seed);
      disk.LosePower(random, folder);
      // Without checksums a torn entry would be used, if it could ever come to count as synced.
      CacheOptions options = QuickOptions();
      options.verify_weights = seed % 2 == 0;
      if (seed % 3 == 1) Launch(folder / "cache", 3, options);
      for (uint32_t model : {1, 2}) {
        const CacheStats next = Launch(folder / "cache", model, options);
        ASSERT_EQ(next.fallback_reason, "");
        ASSERT_TRUE(next.misses == 0 || model != 1 || !keeps_first_model);
        ASSERT_EQ(Launch(folder / "cache", model, options).misses, 0);
      }
      ASSERT_THAT(Must(WeightCache(folder / "cache", options).Verify()).damage, testing::IsEmpty());
    }
  }
}

std::string CacheOfFirstModel() {
  const tools::ScratchFolder folder = Scratch();
  Launch(folder / "cache", 1);
  return Contents(folder / "cache");
}

TEST(PowerLoss, WhileCreating) {
  LosePowerAtEveryStep("", false, [](WeightCache& cache) { EXPECT_TRUE(Loaded(1, &cache).IsRight()); });
}

TEST(PowerLoss, WhileAppending) {
  LosePowerAtEveryStep(CacheOfFirstModel(), true, [](WeightCache& cache) { EXPECT_TRUE(Loaded(2, &cache).IsRight()); });
}

TEST(PowerLoss, WhileRepairing) {
  std::string damaged = CacheOfFirstModel();
  damaged[300] ^= 1;
  damaged.resize(damaged.size() - 700);
  LosePowerAtEveryStep(damaged, false, [](WeightCache& cache) { EXPECT_EQ(Loaded(1, &cache).stats().misses, 2); });
}

TEST(PowerLoss, WhileCompacting) {
  LosePowerAtEveryStep(CacheOfFirstModel(), true, [](WeightCache& cache) {
    EXPECT_TRUE(Loaded(2, &cache).IsRight());
    Must(cache.Prune());
  });
}

}  // namespace
}  // namespace tare::test
