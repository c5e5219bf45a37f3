// Whatever stops packing, the output is whole and synced or absent.

#include <csignal>

#include "tests/packed/packing.h"
#include "tests/support/children.h"

namespace tare::test {
namespace {

using PackedWriting = PackingTest;
using ::testing::ElementsAre;

PackOptions Native() { return {.engine = EngineChoice::kNative}; }

TEST_F(PackedWriting, SyncsTheFileAndThenItsName) {
  std::vector<FileCall::Kind> calls;
  WatchedFileSystem watched([&](const FileCall& call) {
    calls.push_back(call.kind);
    return Status();
  });
  Must(Pack(packed, Native(), {.file_system = &watched}));
  EXPECT_THAT(std::vector(calls.end() - 4, calls.end()),
              ElementsAre(FileCall::kWrite, FileCall::kSync, FileCall::kRename, FileCall::kSyncName));
}

TEST_F(PackedWriting, ADiskThatFailsAtAnyCallLeavesTheOldFile) {
  Must(Pack(packed, {.engine = EngineChoice::kXnnpack}));
  const std::string old = Contents(packed);
  for (int allowed = 0;; ++allowed) {
    int calls = 0;
    WatchedFileSystem filling([&](const FileCall& call) {
      const bool needs_space = call.kind == FileCall::kWrite || call.kind == FileCall::kTruncate ||
                               call.kind == FileCall::kSync || call.kind == FileCall::kRename;
      return needs_space && calls++ >= allowed ? IoError("no space left on the device") : Status();
    });
    const Status written = Pack(packed, Native(), {.file_system = &filling});
    EXPECT_THAT(Names(), ElementsAre("packed.tare", "source.tare"));
    if (written.ok()) break;
    EXPECT_FAILS(written, "no space left");
    ASSERT_TRUE(Contents(packed) == old) << allowed;
  }
  EXPECT_EQ(Run(packed).stats.misses, 0);
}

TEST_F(PackedWriting, RefusesAtOnceWhatWouldNotFit) {
  WatchedFileSystem nearly_full;
  nearly_full.free_bytes = [] { return 1000; };
  const auto never = [](uint64_t, uint64_t) { return ADD_FAILURE(), true; };
  EXPECT_FAILS(Pack(packed, Native(), {.progress = never, .file_system = &nearly_full}), "no space", "1000 free");
  EXPECT_THAT(Names(), ElementsAre("source.tare"));
}

TEST_F(PackedWriting, AKillAtAnyWriteLeavesNoOutputAndTheNextTryClearsUp) {
  for (int allowed = 0;; ++allowed) {
    const int status = Await(Spawn([&] {
      int writes = 0;
      WatchedFileSystem fatal([&](const FileCall& call) {
        if (call.kind == FileCall::kWrite && writes++ == allowed) raise(SIGKILL);
        return Status();
      });
      return Pack(packed, Native(), {.file_system = &fatal}).ok();
    }));
    if (status == 0) break;
    ASSERT_EQ(WTERMSIG(status), SIGKILL);
    ASSERT_THAT(Names(), ElementsAre("packed.tare.partial", "source.tare"));
  }
  EXPECT_THAT(Names(), ElementsAre("packed.tare", "source.tare"));
  EXPECT_EQ(Run(packed).outputs, Run(source).outputs);
}

TEST_F(PackedWriting, ProgressRisesToItsTotalAndCanCancelAtEachStep) {
  for (size_t allowed = 0;; ++allowed) {
    std::vector<uint64_t> seen;
    uint64_t whole = 0;
    const auto progress = [&](uint64_t done, uint64_t total) {
      whole = total;
      seen.push_back(done);
      return seen.size() <= allowed;
    };
    const Status written = Pack(packed, Native(), {.progress = progress});
    EXPECT_TRUE(seen[0] == 0 && std::ranges::is_sorted(seen));
    if (written.ok()) {
      EXPECT_EQ(seen.back(), whole);
      break;
    }
    ASSERT_EQ(written.code(), Code::kCancelled);
    EXPECT_EQ(seen.size(), allowed + 1);
    EXPECT_THAT(Names(), ElementsAre("source.tare"));
  }
}

TEST_F(PackedWriting, ADamagedDownloadIsNotPacked) {
  std::string damaged = Contents(source);
  damaged[100] = static_cast<char>(~damaged[100]);
  Overwrite(source, damaged);
  EXPECT_FAILS(Pack(packed), "do not match its digest");
  EXPECT_THAT(Names(), ElementsAre("source.tare"));
}

}  // namespace
}  // namespace tare::test
