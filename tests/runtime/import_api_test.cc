// The importer, as an app calls it.

#include <filesystem>
#include <tare/import.hpp>

#include "tests/runtime/support.h"

namespace tare::test {
namespace {

class ImportApiTest : public ::testing::Test {
 protected:
  Expected<ImportReport> Import(const tare_import_options& options = {}) {
    return ImportModel(context, TARE_TESTS_DIR "/language/checkpoints/qwen3", output, options);
  }
  bool WroteNothing() const { return std::filesystem::is_empty(folder / ""); }

  const tools::ScratchFolder folder = *tools::ScratchFolder::Make();
  const std::string output = folder / "model.tare";
  Context context = Ok(Context::Create({.threads = 2}));
};

TEST_F(ImportApiTest, ReportsWhatItWroteAndTheModelOpensWarm) {
  const ImportReport report = Ok(Import({.weights = "qb4"}));
  EXPECT_EQ(report.file_bytes(), std::filesystem::file_size(output));
  EXPECT_FALSE(report.has_tokenizer());
  const std::vector<tare_conversion> conversions = report.conversions();
  const auto matrices = std::ranges::find(conversions, TARE_QB4, &tare_conversion::to);
  ASSERT_NE(matrices, conversions.end());
  EXPECT_STREQ(matrices->from, "BF16");
  EXPECT_GT(matrices->relative_error, 0);
  EXPECT_GE(matrices->worst_error, matrices->relative_error);

  const Session session = Ok(Session::Open(context, Ok(Model::Open(output))));
  EXPECT_EQ(session.stats().misses, 0);
  EXPECT_GT(Ok(session.DescribeGraph()).context_limit, 0);
}

TEST_F(ImportApiTest, ProgressRisesFromNothingToAllAndCancelsAtAnyCall) {
  struct Watcher {
    size_t calls_left;
    std::vector<std::pair<uint64_t, uint64_t>> calls;
  };
  const auto watch = [](void* user, uint64_t done, uint64_t total) {
    auto& watcher = *static_cast<Watcher*>(user);
    watcher.calls.emplace_back(done, total);
    return watcher.calls_left-- != 0;
  };
  for (const bool unpacked : {false, true}) {
    Watcher whole{SIZE_MAX};
    Ok(Import({.weights = "qb4", .unpacked = unpacked, .progress = watch, .progress_user = &whole}));
    EXPECT_TRUE(std::ranges::is_sorted(whole.calls));
    EXPECT_EQ(whole.calls.front().first, 0);
    EXPECT_EQ(whole.calls.back().first, whole.calls.back().second);
    std::filesystem::remove(output);

    for (const size_t allowed : {size_t{0}, size_t{1}, whole.calls.size() / 2, whole.calls.size() - 1}) {
      Watcher impatient{allowed};
      EXPECT_TRUE(
          Fails(Import({.weights = "qb4", .unpacked = unpacked, .progress = watch, .progress_user = &impatient}),
                TARE_CANCELLED, "the import was cancelled"));
      EXPECT_EQ(impatient.calls.size(), allowed + 1);
      EXPECT_TRUE(WroteNothing());
    }
  }
}

TEST_F(ImportApiTest, ChecksumsOfThePackedModelMayBeSkippedWithoutACache) {
  Ok(Import());
  std::string bytes = ReadFile(output);
  bytes[bytes.size() / 2] ^= 1;
  WriteFile(output, bytes);
  const Model damaged = Ok(Model::Open(output));
  EXPECT_TRUE(Fails(Session::Open(context, damaged), TARE_BAD_MODEL, "damaged"));
  context = Ok(Context::Create({.skip_checksums = true}));
  EXPECT_EQ(Ok(Session::Open(context, damaged)).stats().misses, 0);
}

TEST_F(ImportApiTest, MistakesAreNamedAndWriteNothing) {
  EXPECT_TRUE(Fails(Import({.weights = "q4_k"}), TARE_BAD_ARGUMENT, "the types are: qb4, qb8, qc8"));
  EXPECT_TRUE(Fails(Import({.target = "m68k"}), TARE_BAD_ARGUMENT, "there are: neon_i8mm"));
  EXPECT_TRUE(Fails(Import({.target = "avx2", .unpacked = true}), TARE_BAD_ARGUMENT, "has no target"));
  EXPECT_TRUE(Fails(ImportModel(context, "missing.gguf", output), TARE_IO_ERROR, "missing.gguf"));
  EXPECT_TRUE(Fails(tare_import_model(context.get(), nullptr, "", nullptr, nullptr), TARE_BAD_ARGUMENT, "is null"));
  EXPECT_TRUE(WroteNothing());
}

}  // namespace
}  // namespace tare::test
