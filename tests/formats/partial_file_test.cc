// Writers of one output, and the files that they find beside it.

#include "backend/formats/partial_file.h"

#include "backend/formats/tare_file.h"
#include "tests/support/running.h"
#include "tests/support/watched_file_system.h"

namespace tare::test {
namespace {

class Partial : public testing::Test {
 protected:
  static Status Write(const std::string& path, uint32_t model, FileSystem& file_system = *QuickOptions().file_system) {
    return WriteTareFile(path, {{"forward", SmallModel(model)}}, file_system);
  }

  static std::string FileOf(uint32_t model) {
    const tools::ScratchFolder folder = Scratch();
    Must(Write(folder / "model", model));
    return Contents(folder / "model");
  }

  size_t CountFiles() const { return std::distance(std::filesystem::directory_iterator(folder_ / "."), {}); }

  tools::ScratchFolder folder_ = Scratch();
  std::string path_ = folder_ / "model";
};

TEST_F(Partial, AWriterThatFailsNeverHarmsOneThatFinishesMeanwhile) {
  int step = 0;
  for (bool interrupted = true; interrupted; ++step) {
    SCOPED_TRACE(step);
    std::unique_ptr<PartialFile> first = Must(PartialFile::Create(path_, HostFileSystem()));
    Must(first->file().Write(100, BytesOf(step)));
    const std::string finished = Contents(first->partial_path());
    int calls = 0;
    WatchedFileSystem failing([&](const FileCall& call) {
      if (calls++ == step) {
        Must(first->Publish());
        first.reset();
      }
      return call.kind == FileCall::kSync ? IoError("no sync") : Status();
    });
    EXPECT_FALSE(Write(path_, 2, failing).ok());
    interrupted = first == nullptr;
    if (!interrupted) Must(first->Publish());
    EXPECT_TRUE(Contents(path_) == finished);
    EXPECT_EQ(CountFiles(), 1);
  }
  EXPECT_GT(step, 3);
}

TEST_F(Partial, ASecondWriterMayStartAtEveryStepOfTheFirst) {
  const std::string first = FileOf(1), second = FileOf(2);
  int step = 0;
  for (bool interrupted = true; interrupted; ++step) {
    SCOPED_TRACE(step);
    std::filesystem::remove(path_);
    int calls = 0;
    Status other = IoError("not started");
    WatchedFileSystem interrupter([&](const FileCall&) {
      if (calls++ == step) other = Write(path_, 2);
      return Status();
    });
    const Status own = Write(path_, 1, interrupter);
    interrupted = calls > step;
    ASSERT_TRUE(own.ok() || other.ok());
    EXPECT_TRUE(Contents(path_) == (own.ok() ? first : second));
    EXPECT_EQ(CountFiles(), 1);
  }
  EXPECT_GT(step, 8);
}

TEST_F(Partial, OtherFilesOfThatNameAreLeftAlone) {
  const std::string others[] = {"GGUF, half downloaded", std::string(4096, '\0'), FileOf(3)};
  const std::string names[] = {path_ + ".partial", path_ + ".partial2", path_ + ".partial3"};
  for (size_t i = 0; i < 3; ++i) Overwrite(names[i], others[i]);
  Must(Write(path_, 1));
  EXPECT_TRUE(Contents(path_) == FileOf(1));
  for (size_t i = 0; i < 3; ++i) EXPECT_TRUE(Contents(names[i]) == others[i]) << i;
  EXPECT_EQ(CountFiles(), 4);
}

TEST_F(Partial, AFileThatTakesItsNameIsNeitherPublishedNorRemoved) {
  std::unique_ptr<PartialFile> partial = Must(PartialFile::Create(path_, HostFileSystem()));
  Must(Write(path_ + ".partial", 2));
  EXPECT_FAILS(partial->Publish(), "removed or replaced");
  partial.reset();
  EXPECT_TRUE(Contents(path_ + ".partial") == FileOf(2));
  EXPECT_EQ(CountFiles(), 1);
}

}  // namespace
}  // namespace tare::test
