// Entries that are checked before a load asks for them.

#include <fstream>

#include "tests/support/running.h"

namespace tare::test {
namespace {

class ReadAhead : public testing::Test {
 protected:
  static constexpr uint64_t kEntries = 6;
  static constexpr size_t kBytes = 5000;

  ReadAhead() {
    WeightCache cache(path_);
    for (uint64_t i = 0; i < kEntries; ++i) {
      const std::string payload = PayloadOf(i);
      cache.Store({KeyOf(i), i}, Must(Block::CopyOf(std::as_bytes(std::span(payload)))));
    }
  }

  static Digest KeyOf(uint64_t i) { return {i + 1, i}; }
  static std::string PayloadOf(uint64_t i) { return std::string(kBytes, static_cast<char>('a' + i)); }

  void Damage(uint64_t i) const {
    const auto at = static_cast<std::streamoff>(Contents(path_).find(PayloadOf(i)));
    std::fstream(path_, std::ios::in | std::ios::out).seekp(at + 100).put('?');
  }

  const tools::ScratchFolder folder_ = Scratch();
  const std::string path_ = folder_ / "cache";
};

TEST_F(ReadAhead, VouchesOnceForEachIntactEntryAndForNoOther) {
  Damage(2);
  const auto file = Must(cache::CacheFile::Open(HostFileSystem(), path_, FileSystem::Mode::kUpdate, {}));
  EXPECT_FALSE(file->IsReadAheadDue());
  EXPECT_TRUE(file->Find(KeyOf(0), /*trust_synced=*/false));
  EXPECT_TRUE(file->IsReadAheadDue());
  file->ReadAhead();
  EXPECT_FALSE(file->IsReadAheadDue());
  EXPECT_FALSE(file->Find(KeyOf(2), false));
  EXPECT_TRUE(file->Find(KeyOf(3), false));
  Damage(3);
  EXPECT_FALSE(file->Find(KeyOf(3), false));
}

TEST_F(ReadAhead, RacesWithLoadsInAnyOrder) {
  Damage(4);
  const std::string damaged = Contents(path_);
  Random random(1);
  for (int round = 0; round < 20; ++round) {
    Overwrite(path_, damaged);
    WeightCache cache(path_, {.read_ahead = true});
    for (uint64_t step = 0; step < 2 * kEntries; ++step) {
      const uint64_t i = round % 2 == 0 ? step % kEntries : random() % kEntries;
      EXPECT_EQ(cache.Find(KeyOf(i)) == nullptr, i == 4) << round;
    }
  }
}

}  // namespace
}  // namespace tare::test
