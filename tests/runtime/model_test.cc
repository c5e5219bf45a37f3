// Opening models from each kind of file.

#include <fcntl.h>
#include <unistd.h>

#include <optional>

#include "tests/kernels/guarded_buffer.h"
#include "tests/runtime/support.h"

namespace tare::test {
namespace {

using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::Pointwise;
using ::testing::UnorderedElementsAre;

class ModelTest : public ApiTest {
 protected:
  Floats Answer(const Model& opened) {
    Session session = Ok(Session::Open(context, opened));
    return RunChecked(session);
  }

  int OpenHolding(const std::string& contents) {
    WriteFile(folder / "app.apk", contents);
    return open((folder / "app.apk").c_str(), O_RDONLY);
  }

  Context context = Ok(Context::Create());
  const std::string bytes = ReadFile(model_path);
};

TEST_F(ModelTest, MemoryMayLieAtAnyAlignmentAndGoOnceTheModelIsClosed) {
  const Floats expected = Answer(model);
  for (size_t slack : {0, 1, 2, 4, 7}) {
    std::optional<testing::GuardedBuffer> memory(std::in_place, bytes.size() + slack);
    std::memcpy(memory->data(), bytes.data(), bytes.size());
    memory->MakeReadOnly();
    Session session = Ok(Session::Open(context, Ok(Model::Open(tare_memory(memory->data(), bytes.size())))));
    memory.reset();
    EXPECT_EQ(RunChecked(session), expected) << slack;
  }
}

TEST_F(ModelTest, DescriptorMayHaveAnyOffsetAndBeClosedAtOnce) {
  const Floats expected = Answer(model);
  for (size_t offset : {0, 1, 4, 4095, 16387}) {
    const int descriptor = OpenHolding(std::string(offset, 'x') + bytes + "the next asset");
    ASSERT_EQ(lseek(descriptor, 5, SEEK_SET), 5);
    const Model asset = Ok(Model::Open(tare_descriptor(descriptor, offset, bytes.size())));
    EXPECT_EQ(lseek(descriptor, 0, SEEK_CUR), 5);
    ASSERT_EQ(close(descriptor), 0);
    ASSERT_EQ(unlink((folder / "app.apk").c_str()), 0);
    EXPECT_EQ(Answer(asset), expected) << offset;
  }
}

TEST_F(ModelTest, LengthZeroIsTheRestOfTheFile) {
  const int descriptor = OpenHolding("abc" + bytes);
  EXPECT_EQ(Answer(Ok(Model::Open(tare_descriptor(descriptor, 3, 0)))), Answer(model));
  close(descriptor);
}

TEST_F(ModelTest, RangePastTheEndOfTheFileIsRefused) {
  const int descriptor = OpenHolding(bytes);
  EXPECT_TRUE(Fails(Model::Open(tare_descriptor(descriptor, 1, bytes.size())), TARE_BAD_ARGUMENT, "too few"));
  EXPECT_TRUE(Fails(Model::Open(tare_descriptor(descriptor, UINT64_MAX, 2)), TARE_BAD_ARGUMENT, "too few"));
  EXPECT_TRUE(Fails(Model::Open(tare_descriptor(descriptor, UINT64_MAX, 0)), TARE_BAD_ARGUMENT, "too few"));
  close(descriptor);
}

TEST_F(ModelTest, DataFilesComeFromAnyKindOfFile) {
  const std::string program = CaseFile("data_file/model.pte");
  const std::string path = CaseFile("data_file/weights.ptd");
  const std::string shifted = "x" + ReadFile(path);
  const int descriptor = OpenHolding(shifted);
  for (const tare_file& data :
       {tare_path(path.c_str()), tare_memory(&shifted[1], shifted.size() - 1), tare_descriptor(descriptor, 1, 0)}) {
    const Model split = Ok(Model::Open(tare_path(program.c_str()), {data}));
    EXPECT_THAT(split.methods(), UnorderedElementsAre("prefill", "decode"));
    Session session = Ok(Session::Open(context, split, {.method = "decode"}));
    EXPECT_THAT(RunOnce(session, CaseFloats("data_file/run1_in0.npy")),
                Pointwise(FloatNear(1e-5), CaseFloats("data_file/run1_out0.npy")));
  }
  close(descriptor);
}

TEST_F(ModelTest, MissingDataFileOrMethodIsNamed) {
  const Model split = Ok(Model::Open(CaseFile("data_file/model.pte")));
  EXPECT_TRUE(Fails(Session::Open(context, split, {.method = "decode"}), TARE_BAD_ARGUMENT, ".ptd"));
  EXPECT_TRUE(Fails(Session::Open(context, split), TARE_BAD_ARGUMENT, "prefill"));
  EXPECT_THAT(model.methods(), ElementsAre("forward"));
  EXPECT_TRUE(Fails(Session::Open(context, model, {.method = "other"}), TARE_BAD_ARGUMENT, "no method 'other'"));
}

TEST_F(ModelTest, AnUnknownOperatorNeedsItsHost) {
  const Model unknown = Ok(Model::Open(CaseFile("../programs_refused/unknown_operators.pte")));
  EXPECT_TRUE(Fails(Session::Open(context, unknown), TARE_NEEDS_HOST, "nonzero"));
}

TEST_F(ModelTest, WhatIsNoModelIsRefusedWithTheReason) {
  EXPECT_TRUE(Fails(Model::Open(folder / "absent"), TARE_IO_ERROR, "absent"));
  EXPECT_TRUE(Fails(Model::Open(folder / ""), TARE_IO_ERROR, "a folder"));
  EXPECT_TRUE(Fails(Model::Open(tare_descriptor(-1, 0, 0)), TARE_IO_ERROR, "descriptor -1"));
  EXPECT_TRUE(Fails(Model::Open(tare_memory(nullptr, 0)), TARE_BAD_MODEL, "empty"));
  EXPECT_TRUE(Fails(Model::Open(tare_memory(bytes.data(), 100)), TARE_BAD_MODEL, "cut short"));
  EXPECT_TRUE(Fails(Model::Open(CaseFile("data_file/weights.ptd")), TARE_BAD_MODEL, "a data file"));
}

}  // namespace
}  // namespace tare::test
