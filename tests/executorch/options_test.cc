// The backend's options: through ExecuTorch's set_option, a load's own, tare/executorch.h and the environment.

#include <executorch/extension/tensor/tensor_ptr_maker.h>

#include <random>

#include "tests/executorch/support.h"

namespace tare::test {
namespace {

using std::filesystem::exists;

Error LoadWithoutOptions() { return Module(CaseNamed("gated_qb4").model).load_forward(); }

// Throws unless the answer has the type that it was asked with.
template <typename Value, size_t size>
Value Get(const char (&key)[size]) {
  constexpr bool kIsText = std::is_same_v<Value, std::string>;
  std::conditional_t<kIsText, const char*, Value> value{};
  if constexpr (kIsText) value = "";
  BackendOptions<1> asked;
  asked.set_option(key, value);
  const bool has_that_type =
      executorch::runtime::get_option(kName, asked.view()) == Error::Ok && asked.get_option(key, value) == Error::Ok;
  Must(has_that_type ? Status() : BadArgument(key, " has another type"));
  return value;
}

TEST(Options, ALoadsOwnGoOverTheProcesssAndThoseOverTheEnvironment) {
  InNewProcess([](const tools::ScratchFolder& folder) {
    setenv("TARE_CACHE", (folder / "environment").c_str(), 1);
    EXPECT_EQ(LoadWithoutOptions(), Error::Ok);
    EXPECT_TRUE(std::filesystem::remove(folder / "environment"));

    EXPECT_EQ(Set("packed_cache_path", (folder / "process").c_str()), Error::Ok);
    EXPECT_EQ(LoadWithoutOptions(), Error::Ok);
    EXPECT_TRUE(std::filesystem::remove(folder / "process"));

    Must(tools::HostedModel(Backend(), CaseNamed("gated_qb4").model, {}, {folder / "load"}).Load("forward"));
    EXPECT_TRUE(exists(folder / "load"));
    EXPECT_FALSE(exists(folder / "process") || exists(folder / "environment"));
  });
}

TEST(Options, TheCacheCanBeSwitchedOff) {
  InNewProcess([](const tools::ScratchFolder& folder) {
    EXPECT_EQ(Set("packed_cache_path", (folder / "cache").c_str()), Error::Ok);
    EXPECT_EQ(Set("weight_cache_enabled", false), Error::Ok);
    EXPECT_EQ(LoadWithoutOptions(), Error::Ok);
    EXPECT_FALSE(exists(folder / "cache"));
    EXPECT_GT(Backend().stats()->heap_bytes, 0);
  });
}

TEST(Options, SavingSyncsWhileTheModelIsLoaded) {
  InNewProcess([](const tools::ScratchFolder& folder) {
    tools::HostedModel model(Backend(), CaseNamed("gated_qb4").model, {}, {folder / "cache"});
    Must(model.Load("forward"));
    EXPECT_EQ(Set("save_weight_cache_on_disk", true), Error::Ok);
    const CacheInfo info = Must(WeightCache(folder / "cache").Info());
    EXPECT_EQ(info.entries, Backend().stats()->misses);
    EXPECT_EQ(info.synced_bytes, info.file_bytes);
  });
}

TEST(Options, AWrongValueIsNamedAndChangesNothing) {
  InNewProcess([](const tools::ScratchFolder&) {
    EXPECT_EQ(Set("workspace_sharing_mode", 2), Error::Ok);
    EXPECT_EQ(Set("workspace_sharing_mode", 3), Error::InvalidArgument);
    EXPECT_THAT(Backend().stats()->last_error, HasSubstr("workspace_sharing_mode must be an integer from 0 to 2"));
    EXPECT_EQ(Set("weight_cache_enabled", 1), Error::InvalidArgument);
    EXPECT_EQ(Set("an_option_of_a_later_executorch", 1), Error::Ok);

    BackendOptions<1> asked;
    asked.set_option("workspace_sharing_mode", -1);
    EXPECT_EQ(executorch::runtime::get_option(kName, asked.view()), Error::Ok);
    EXPECT_EQ(std::get<int>(asked.view()[0].value), 2);

    setenv("TARE_ENGINE", "turbo", 1);
    EXPECT_NE(LoadWithoutOptions(), Error::Ok);
    EXPECT_THAT(Backend().stats()->last_error, HasSubstr("TARE_ENGINE: 'turbo' must be"));
  });
}

TEST(Options, TheyTakeIntsBoolsAndTextAndAreReadBack) {
  InNewProcess([](const tools::ScratchFolder&) {
    EXPECT_EQ(Set("tare_cache", "some/path"), Error::Ok);
    EXPECT_EQ(Get<std::string>("tare_cache"), "some/path");
    EXPECT_EQ(Get<std::string>("packed_cache_path"), "some/path");
    EXPECT_EQ(Set("tare_engine", "native"), Error::Ok);
    EXPECT_EQ(Get<std::string>("tare_engine"), "native");

    EXPECT_EQ(Set("tare_max_run_bytes", 4096), Error::Ok);
    EXPECT_EQ(Get<int>("tare_max_run_bytes"), 4096);
    EXPECT_EQ(Get<std::string>("tare_max_run_bytes"), "4096");
    EXPECT_EQ(Set("tare_cache_max_bytes", "6G"), Error::Ok);
    EXPECT_EQ(Get<std::string>("tare_cache_max_bytes"), "6442450944");
    EXPECT_THROW(Get<int>("tare_cache_max_bytes"), std::runtime_error);
    EXPECT_EQ(Get<int>("tare_cache_max_mib"), 6144);

    EXPECT_EQ(Set("tare_skip_checksums", 1), Error::Ok);  // Kotlin's BackendOptionsMap has only ints
    EXPECT_TRUE(Get<bool>("tare_skip_checksums"));
    EXPECT_EQ(Set("tare_skip_checksums", "false"), Error::Ok);
    EXPECT_TRUE(Get<bool>("tare_verify_weights"));

    EXPECT_EQ(Set("tare_cache", true), Error::InvalidArgument);
    EXPECT_EQ(Set("tare_max_run_bytes", -1), Error::InvalidArgument);
    EXPECT_THAT(BACKEND(last_error)(), HasSubstr("tare_max_run_bytes: '-1' must be a size"));
    EXPECT_EQ(Get<int>("tare_max_run_bytes"), 4096);
  });
}

TEST(Options, TheEnvironmentSetsEachOfThem) {
  InNewProcess([](const tools::ScratchFolder&) {
    setenv("TARE_CACHE", "some/path", 1);
    setenv("TARE_CACHE_MAX_BYTES", "3M", 1);
    setenv("TARE_SKIP_CHECKSUMS", "true", 1);
    setenv("TARE_ENGINE", "xnnpack", 1);
    setenv("TARE_MAX_RUN_BYTES", "2K", 1);
    EXPECT_EQ(Get<std::string>("tare_cache"), "some/path");
    EXPECT_EQ(Get<int>("tare_cache_max_bytes"), 3 << 20);
    EXPECT_TRUE(Get<bool>("tare_skip_checksums"));
    EXPECT_EQ(Get<std::string>("tare_engine"), "xnnpack");
    EXPECT_EQ(Get<int>("tare_max_run_bytes"), 2048);
    EXPECT_EQ(Set("tare_cache_max_bytes", 0), Error::Ok);
    EXPECT_EQ(Get<int>("tare_cache_max_bytes"), 0);
  });
}

TEST(Options, OfAnOldNameAndANewOneTheLatestWins) {
  InNewProcess([](const tools::ScratchFolder&) {
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
    for (int number = 1; number <= 40; ++number) {
      const bool is_old = random() % 2 == 0;
      const bool skip = random() % 2 == 0;
      const std::string path = Concat("cache", number);
      EXPECT_EQ(is_old ? Set("packed_cache_path", path.c_str()) : Set("tare_cache", path.c_str()), Error::Ok);
      EXPECT_EQ(is_old ? Set("tare_cache_max_mib", number) : Set("tare_cache_max_bytes", number << 20), Error::Ok);
      EXPECT_EQ(is_old ? Set("tare_verify_weights", !skip) : Set("tare_skip_checksums", skip), Error::Ok);
      EXPECT_EQ(Get<std::string>("tare_cache"), path);
      EXPECT_EQ(Get<int>("tare_cache_max_bytes"), number << 20);
      EXPECT_EQ(Get<bool>("tare_skip_checksums"), skip);
    }
  });
}

TEST(Options, ThreadsAreExecuTorchs) {
  InNewProcess([](const tools::ScratchFolder&) {
    tools::SetHostThreads(3);
    setenv("TARE_THREADS", "5", 1);
    EXPECT_EQ(Set("tare_threads", 0), Error::Ok);
    EXPECT_EQ(Set("tare_threads", 2), Error::NotSupported);
    EXPECT_THAT(BACKEND(last_error)(), HasSubstr("ExecuTorch's thread pool"));
    EXPECT_EQ(Get<int>("tare_threads"), 3);
    EXPECT_EQ(LoadWithoutOptions(), Error::Ok);
  });
}

TEST(Options, TheCapsHold) {
  InNewProcess([](const tools::ScratchFolder& folder) {
    EXPECT_EQ(Set("tare_cache", (folder / "cache").c_str()), Error::Ok);
    EXPECT_EQ(Set("tare_cache_max_bytes", "1K"), Error::Ok);
    EXPECT_EQ(Set("tare_max_run_bytes", 16), Error::Ok);
    Module model(CaseNamed("gated_qb4").model);
    EXPECT_EQ(model.forward(executorch::extension::ones({3, 64})).error(), Error::NotSupported);
    EXPECT_THAT(BACKEND(last_error)(), HasSubstr("past the limit of 16"));
    EXPECT_THAT(Backend().stats()->fallback_reason, HasSubstr("cap of 1024 bytes"));
  });
}

TEST(Options, TheCFunctionTakesLongPathsAndRefusesUnknownNames) {
  InNewProcess([](const tools::ScratchFolder& folder) {
    const std::string deep = folder / std::string(executorch::runtime::kMaxOptionValueLength - 10, 'd');
    std::filesystem::create_directory(deep);
    EXPECT_EQ(BACKEND(set_option)("cache", (deep + "/weights.cache").c_str()), TARE_OK);
    EXPECT_EQ(LoadWithoutOptions(), Error::Ok);
    EXPECT_TRUE(exists(deep + "/weights.cache"));

    EXPECT_EQ(BACKEND(set_option)("cach", "x"), TARE_BAD_ARGUMENT);
    EXPECT_THAT(BACKEND(last_error)(), HasSubstr("cach: there is no such option"));
    EXPECT_EQ(BACKEND(set_option)("cache", nullptr), TARE_BAD_ARGUMENT);
  });
}

}  // namespace
}  // namespace tare::test
