// Packing on the device, and opening the result from an app's bundle.

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "tests/runtime/support.h"

namespace tare::test {
namespace {

class PackApiTest : public ApiTest {
 protected:
  Session OpenNative(const Model& opened) { return Ok(Session::Open(context, opened, {.engine = TARE_ENGINE_NATIVE})); }

  Context context = Cached();
  const std::string packed = folder / "packed.tare";
};

TEST_F(PackApiTest, AnAssetIsUsedInPlaceAtAnyOffsetThatAnApkGives) {
  Ok(context.Pack(model, packed, {.engine = TARE_ENGINE_NATIVE}));
  const std::string bytes = ReadFile(packed);
  std::vector<Floats> answers;
  for (const size_t offset : {0, 4, 4100, 16384, 1}) {
    WriteFile(folder / "app.apk", std::string(offset, 'x') + bytes + "the next asset");
    const int descriptor = open((folder / "app.apk").c_str(), O_RDONLY);
    Session session = OpenNative(Ok(Model::Open(tare_descriptor(descriptor, offset, bytes.size()))));
    close(descriptor);
    answers.push_back(RunChecked(session));
    Ok(context.ReleaseMemory());
    EXPECT_EQ(RunChecked(session), answers[0]) << offset;
    EXPECT_EQ(Ok(context.DescribeCache()).entries == 0, offset % 4 == 0) << offset;
  }
  Session from_source = OpenNative(model);
  EXPECT_EQ(RunChecked(from_source), answers[0]);
}

TEST_F(PackApiTest, ACacheOnDemandIsMadeByTheFirstModelThatNeedsIt) {
  Ok(context.Pack(model, packed, {.engine = TARE_ENGINE_NATIVE}));
  const std::string path = folder / "on demand.cache";
  context = Ok(Context::Create({.cache = tare_path(path.c_str()), .flags = TARE_CREATE_CACHE_ON_DEMAND}));
  EXPECT_EQ(OpenNative(Ok(Model::Open(packed))).stats().misses, 0);
  Ok(context.ReleaseMemory());
  EXPECT_FALSE(std::filesystem::exists(path));
  EXPECT_EQ(OpenNative(model).stats().heap_bytes, 0);
  EXPECT_GT(std::filesystem::file_size(path), 0);
  EXPECT_TRUE(Fails(Context::Create({.flags = 4}), TARE_UNSUPPORTED, "sets a flag"));
}

TEST_F(PackApiTest, MemoryMayGoOnceTheModelIsClosed) {
  Ok(context.Pack(model, packed, {.engine = TARE_ENGINE_NATIVE}));
  std::string bytes = ReadFile(packed);
  Session session = OpenNative(Ok(Model::Open(tare_memory(bytes.data(), bytes.size()))));
  std::ranges::fill(bytes, '\xff');
  EXPECT_FALSE(RunChecked(session).empty());
}

TEST_F(PackApiTest, VerifiesUnpacksAndFillsTheCache) {
  Ok(context.Pack(model, packed, {.target = "neon_dot"}));
  const Model opened = Ok(Model::Open(packed));
  Ok(context.Verify(opened));
  Ok(context.FillCache(opened));
  EXPECT_EQ(Ok(Session::Open(context, opened)).stats().misses, 0);
  const std::string unpacked = folder / "model.pte";
  Ok(context.Unpack(opened, {unpacked.c_str()}));
  EXPECT_TRUE(ReadFile(unpacked) == ReadFile(model_path));
}

TEST_F(PackApiTest, MistakesAreNamedAndWriteNothing) {
  const auto cancel = [](void*, uint64_t, uint64_t) { return false; };
  EXPECT_TRUE(Fails(context.Pack(model, packed, {.progress = cancel}), TARE_CANCELLED, "packing was cancelled"));
  EXPECT_TRUE(Fails(context.Pack(model, packed, {.target = "m68k"}), TARE_BAD_ARGUMENT, "there are: neon_i8mm"));
  EXPECT_TRUE(
      Fails(tare_model_pack(context.get(), model.get(), nullptr, nullptr), TARE_BAD_ARGUMENT, "the path is null"));
  EXPECT_TRUE(Fails(context.Unpack(model, {packed.c_str()}), TARE_BAD_ARGUMENT, "is not a packed model"));
  EXPECT_FALSE(std::filesystem::exists(packed));
}

}  // namespace
}  // namespace tare::test
