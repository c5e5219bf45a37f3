#include "backend/base/block.h"
#include "backend/base/digest.h"
#include "backend/base/sha256.h"
#include "backend/base/thread_pool.h"
#include "tests/support/running.h"

namespace tare::test {
namespace {

Bytes BytesOfText(std::string_view text) { return std::as_bytes(std::span(text)); }

Sha256 Hash(Bytes bytes, bool hardware, size_t piece) {
  Sha256Stream stream(hardware);
  for (size_t at = 0; at < bytes.size(); at += piece) stream.Add(bytes.subspan(at, std::min(piece, bytes.size() - at)));
  return stream.Finish();
}

TEST(Result, HoldsAnEmptyOptionalAsAValue) {
  const Result<std::optional<int>> nothing = std::nullopt;
  ASSERT_TRUE(nothing.ok());
  EXPECT_FALSE(nothing->has_value());
}

TEST(Sha256, MatchesTheStandardsExamples) {
  const std::pair<std::string, const char*> examples[] = {
      {"", "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"},
      {"abc", "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"},
      {std::string(1000000, 'a'), "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0"},
  };
  for (const auto& [text, hex] : examples) {
    for (bool hardware : {false, HostCpu().has_sha256})
      EXPECT_EQ(Hash(BytesOfText(text), hardware, 4099), ParseSha256(hex));
  }
}

TEST(Hashes, DoNotDependOnPiecesOrInstructions) {
  Random random(1);
  for (size_t size = 0; size < 2100; size += size < 200 ? 1 : 97) {
    const std::vector<std::byte> bytes = RandomArray(random, {size}, DataType::kQint8).bytes;
    EXPECT_EQ(Hash(bytes, HostCpu().has_sha256, Between(random, 1, 130)), Hash(bytes, false, size + 1)) << size;
    DigestStream stream;
    stream.Add(Bytes(bytes).first(size / 3));
    stream.Add(Bytes(bytes).subspan(size / 3));
    EXPECT_EQ(stream.Finish(), DigestOf(bytes)) << size;
  }
}

TEST(Digest, IsXxh3) { EXPECT_EQ(ToString(DigestOf({})), "99aa06d3014798d86001c324468d497f"); }

TEST(Fingerprint, KeepsStringsApart) {
  EXPECT_NE(Fingerprint().Add("ab", "c").Finish(), Fingerprint().Add("a", "bc").Finish());
}

TEST(Block, IsAlignedZeroedAndPadded) {
  for (size_t size : {0, 1, 64, 4096, 1 << 20}) {
    const Block block = Must(Block::Allocate(size));
    EXPECT_EQ(reinterpret_cast<uintptr_t>(block.data()) % kAlignment, 0);
    EXPECT_EQ(std::count(block.data(), block.data() + size + kAlignment, std::byte{0}), size + kAlignment);
  }
  EXPECT_EQ(Block::Allocate(~uint64_t{0}).status().code(), Code::kOutOfMemory);
}

TEST(ForEachInParallel, RunsEveryTaskAndReturnsTheFirstFailure) {
  const ThreadPool pool = MakeThreadPool(3);
  std::vector<int> runs(100);
  Must(ForEachInParallel(pool.get(), runs.size(), [&](size_t i) { return ++runs[i], Status(); }));
  EXPECT_THAT(runs, testing::Each(1));
  EXPECT_FAILS(ForEachInParallel(pool.get(), 100, [](size_t i) { return i < 40 ? Status() : BadModel("task ", i); }),
               "task 40");
}

}  // namespace
}  // namespace tare::test
