// The cache as an app sees it: sharing, filling, upkeep, the log and releasing memory.

#include <fcntl.h>
#include <unistd.h>

#include <sstream>

#include "tests/runtime/support.h"

namespace tare::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;
using CacheTest = ApiTest;

using Log = std::vector<std::pair<tare_log_level, std::string>>;

void Note(void* log, tare_log_level level, const char* message) {
  static_cast<Log*>(log)->emplace_back(level, message);
}

struct Progress {
  static bool Report(void* user, uint64_t done, uint64_t total) {
    auto& progress = *static_cast<Progress*>(user);
    progress.reports.emplace_back(done, total);
    return progress.reports.size() != progress.cancel_at;
  }
  tare_session_options options() { return {.progress = Report, .progress_user = this}; }

  size_t cancel_at = 0;
  std::vector<std::pair<uint64_t, uint64_t>> reports;
};

TEST_F(CacheTest, SecondLaunchIsWarm) {
  const tare_stats cold = Launch();
  EXPECT_TRUE(cold.hits == 0 && cold.misses == entries && cold.fallback_reason == nullptr);
  for (bool skip_checksums : {false, true}) {
    const tare_stats warm = Launch({.skip_checksums = skip_checksums});
    EXPECT_TRUE(warm.hits == entries && warm.misses == 0 && warm.heap_bytes == 0);
    EXPECT_EQ(warm.mapped_bytes, cold.mapped_bytes);
    EXPECT_LT(warm.source_bytes_read, cold.source_bytes_read);
  }
}

TEST_F(CacheTest, ModelsShareOneFile) {
  const Model other = Ok(Model::Open(CaseFile("gated_qc8/model.pte")));
  for (bool warm : {false, true}) {
    Context context = Cached();
    EXPECT_EQ(Ok(Session::Open(context, model)).stats().misses, warm ? 0 : entries);
    EXPECT_EQ(Ok(Session::Open(context, other)).stats().misses, warm ? 0 : kLayers);
    const tare_cache_info info = Ok(context.DescribeCache());
    EXPECT_EQ(info.entries, entries + kLayers);
    EXPECT_EQ(info.file_bytes, ReadFile(cache_path).size());
    EXPECT_LT(info.entry_bytes, info.file_bytes);
  }
}

TEST_F(CacheTest, SessionsShareWeightsEvenWithoutAFile) {
  Context context = Ok(Context::Create());
  const Session first = Ok(Session::Open(context, model));
  EXPECT_TRUE(first.stats().mapped_bytes == 0 && first.stats().heap_bytes != 0);
  EXPECT_EQ(Ok(Session::Open(context, model)).stats().hits, entries);
  EXPECT_TRUE(Fails(context.FillCache(model), TARE_BAD_ARGUMENT, "no file"));
  EXPECT_TRUE(Fails(context.DescribeCache(), TARE_BAD_ARGUMENT, "no file"));
}

TEST_F(CacheTest, DescriptorMayBeClosedAtOnceAndServesTheSameFile) {
  for (uint64_t misses : {entries, uint64_t{0}}) {
    const int descriptor = open(cache_path.c_str(), O_RDWR | O_CREAT, 0600);
    Context context = Cached({.cache = tare_descriptor(descriptor, 0, 0)});
    ASSERT_EQ(close(descriptor), 0);
    Session session = Ok(Session::Open(context, model));
    RunChecked(session);
    EXPECT_TRUE(session.stats().misses == misses && session.stats().heap_bytes == 0);
    EXPECT_TRUE(Fails(context.PruneCache(), TARE_UNSUPPORTED, "descriptor"));
    EXPECT_TRUE(Fails(context.ClearCache(), TARE_UNSUPPORTED, "descriptor"));
  }
  EXPECT_EQ(Launch().hits, entries);
}

TEST_F(CacheTest, ReadOnlyDescriptorFallsBackToMemoryAndSaysSo) {
  WriteFile(cache_path, "");
  const int descriptor = open(cache_path.c_str(), O_RDONLY);
  Log log;
  Context context = Cached({.log = Note, .log_user = &log, .cache = tare_descriptor(descriptor, 0, 0)});
  close(descriptor);
  Session session = Ok(Session::Open(context, model));
  RunChecked(session);
  EXPECT_EQ(session.stats().mapped_bytes, 0);
  EXPECT_THAT(log, ElementsAre(Pair(TARE_LOG_INFO, HasSubstr(std::to_string(entries) + " misses")),
                               Pair(TARE_LOG_WARNING, HasSubstr(session.stats().fallback_reason))));
  EXPECT_TRUE(Fails(context.FillCache(model), TARE_IO_ERROR, "did not take every weight"));
}

TEST_F(CacheTest, UnusablePathIsLoggedOnceAndNothingIsPrinted) {
  const std::string path = folder / "absent/weights.cache";
  Log log;
  ::testing::internal::CaptureStderr();
  EXPECT_NE(Launch({.log = Note, .log_user = &log, .cache = tare_path(path.c_str())}).fallback_reason, nullptr);
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
  EXPECT_THAT(log, ElementsAre(Pair(TARE_LOG_WARNING, HasSubstr(path)), Pair(TARE_LOG_INFO, HasSubstr("'forward'"))));
}

TEST_F(CacheTest, CapIsKept) {
  constexpr uint64_t kCap = 8 << 10;
  EXPECT_NE(Launch({.cache_max_bytes = kCap}).heap_bytes, 0);
  EXPECT_LE(ReadFile(cache_path).size(), kCap);
}

TEST_F(CacheTest, FillReportsRisingProgressAndMakesTheNextLaunchWarm) {
  Progress cold;
  Ok(Cached({.threads = 3}).FillCache(model, cold.options()));
  ASSERT_EQ(cold.reports.size(), entries + 1);
  const uint64_t total = cold.reports[0].second;
  EXPECT_THAT(cold.reports.front(), Pair(0, total));
  EXPECT_THAT(cold.reports.back(), Pair(total, total));
  for (size_t i = 1; i < cold.reports.size(); ++i) EXPECT_GT(cold.reports[i].first, cold.reports[i - 1].first);

  Progress warm;
  Ok(Cached().FillCache(model, warm.options()));
  EXPECT_THAT(warm.reports, ElementsAre(Pair(0, 0)));
  EXPECT_EQ(Launch().misses, 0);
}

TEST_F(CacheTest, CancelledFillKeepsWhatItStored) {
  Progress progress{.cancel_at = 2};
  EXPECT_TRUE(Fails(Cached({.threads = 1}).FillCache(model, progress.options()), TARE_CANCELLED, "cancelled"));
  EXPECT_EQ(progress.reports.size(), 2);
  const tare_stats resumed = Launch();
  EXPECT_TRUE(resumed.hits == 1 && resumed.misses == entries - 1);
}

TEST_F(CacheTest, OpeningCanBeCancelledBeforeAnyPacking) {
  Context context = Cached();
  Progress progress{.cancel_at = 1};
  EXPECT_TRUE(Fails(Session::Open(context, model, progress.options()), TARE_CANCELLED, "cancelled"));
  EXPECT_EQ(Ok(context.DescribeCache()).entries, 0);
}

TEST_F(CacheTest, FillTakesEveryMethodUnlessOneIsNamed) {
  const Model split = Ok(Model::Open(tare_path(CaseFile("data_file/model.pte").c_str()),
                                     {tare_path(CaseFile("data_file/weights.ptd").c_str())}));
  Log log;
  Context context = Cached({.log = Note, .log_user = &log});
  Ok(context.FillCache(split, {.method = "decode"}));
  EXPECT_EQ(log.size(), 1);
  Ok(context.FillCache(split));
  EXPECT_EQ(log.size(), 3);
}

TEST_F(CacheTest, VerifyFindsDamageAndPruneDropsIt) {
  Launch();
  Ok(Cached().VerifyCache());
  std::string contents = ReadFile(cache_path);
  contents[contents.size() / 2] ^= 1;
  WriteFile(cache_path, contents);

  Context context = Cached();
  EXPECT_TRUE(Fails(context.VerifyCache(), TARE_IO_ERROR, "is damaged"));
  Ok(context.PruneCache());
  Ok(context.VerifyCache());
  EXPECT_EQ(Ok(context.DescribeCache()).entries, entries - 1);
}

TEST_F(CacheTest, SessionsRunOnAfterPruningAndClearingAndAFillStoresTheirWeightsAgain) {
  for (bool clear : {false, true}) {
    Context context = Cached();
    Session session = Ok(Session::Open(context, model));
    const Floats expected = RunChecked(session);
    Ok(clear ? context.ClearCache() : context.PruneCache(1));
    EXPECT_EQ(Ok(context.DescribeCache()).entries, 0);
    Ok(context.ReleaseMemory());
    EXPECT_EQ(RunChecked(session), expected);

    Ok(context.FillCache(model));
    EXPECT_EQ(Launch().misses, 0) << (clear ? "cleared" : "pruned");
  }
}

TEST_F(CacheTest, AFillNoticesThatTheSystemDeletedTheFile) {
  Context context = Cached();
  const Session session = Ok(Session::Open(context, model));
  ASSERT_EQ(unlink(cache_path.c_str()), 0);
  Ok(context.FillCache(model));
  EXPECT_EQ(Launch().misses, 0);
}

// Of this process's mappings of the file.
uint64_t ResidentKib(const std::string& path) {
  std::istringstream lines(ReadFile("/proc/self/smaps"));
  uint64_t total = 0;
  bool in_file = false;
  for (std::string line; std::getline(lines, line);) {
    in_file |= line.ends_with(path);
    if (!in_file || !line.starts_with("Rss:")) continue;
    total += std::stoull(line.substr(4));
    in_file = false;
  }
  return total;
}

TEST_F(CacheTest, ReleasedWeightsLeaveMemoryAndComeBackForTheNextRun) {
  Launch();
  Context context = Cached();
  Session session = Ok(Session::Open(context, model));
  const Floats expected = RunChecked(session);
  const uint64_t before = ResidentKib(cache_path);
  Ok(context.ReleaseMemory());
  EXPECT_LE(ResidentKib(cache_path) + session.stats().mapped_bytes / 1024, before);
  EXPECT_EQ(RunOnce(session, CaseFloats("gated_qb4/run0_in0.npy")), expected);
}

TEST_F(CacheTest, ReleaseSparesWeightsThatHaveNoFile) {
  Context context = Ok(Context::Create());
  Session session = Ok(Session::Open(context, model));
  const Floats expected = RunChecked(session);
  Ok(context.ReleaseMemory());
  EXPECT_EQ(RunChecked(session), expected);
}

}  // namespace
}  // namespace tare::test
