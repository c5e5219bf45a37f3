// Options by name, as text and from the environment.

#include <cstdlib>
#include <random>

#include "tests/runtime/support.h"

namespace tare::test {
namespace {

TEST(OptionsTest, EachNameSetsTheFieldOfThatName) {
  Options options;
  Ok(options.Set("cache", "weights.cache"));
  Ok(options.Set("cache_max_bytes", "500M"));
  Ok(options.Set("skip_checksums", "true"));
  Ok(options.Set("threads", "3"));
  Ok(options.Set("engine", "native"));
  Ok(options.Set("max_run_bytes", "6 GiB"));
  EXPECT_STREQ(static_cast<const char*>(options.context.cache.pointer), "weights.cache");
  EXPECT_EQ(options.context.cache_max_bytes, 500 << 20);
  EXPECT_TRUE(options.context.skip_checksums);
  EXPECT_EQ(options.context.threads, 3);
  EXPECT_EQ(options.session.engine, TARE_ENGINE_NATIVE);
  EXPECT_EQ(options.session.max_run_bytes, uint64_t{6} << 30);
  EXPECT_NE(tare_option(5), nullptr);
  EXPECT_EQ(tare_option(6), nullptr);

  Ok(options.Set("cache", ""));
  EXPECT_EQ(options.context.cache.kind, TARE_FILE_NONE);
}

TEST(OptionsTest, ASizeIsExactOrRefused) {
  std::mt19937_64 random(1);
  const std::vector<std::string> prefixes = {"k", "M", "g", "T", "P", "e"}, suffixes = {"", "B", "iB", "i", "b"};
  for (int trial = 0; trial < 500; ++trial) {
    const size_t prefix = random() % prefixes.size(), shift = 10 * (prefix + 1), dropped_bits = random() % 64;
    const uint64_t count = random() >> dropped_bits;
    const std::string text = std::to_string(count) + prefixes[prefix] + suffixes[random() % suffixes.size()];
    Options options;
    const bool fits = count << shift >> shift == count;
    EXPECT_EQ(static_cast<bool>(options.Set("cache_max_bytes", text.c_str())), fits) << text;
    EXPECT_EQ(options.context.cache_max_bytes, fits ? count << shift : 0) << text;
  }
}

TEST(OptionsTest, AWrongValueIsNamedAndChangesNothing) {
  Options options;
  Ok(options.Set("cache_max_bytes", "7"));
  for (const char* size : {"", "-1", "1.5G", "M", "5X", "5MBs", "18446744073709551616"}) {
    EXPECT_TRUE(Fails(options.Set("cache_max_bytes", size), TARE_BAD_ARGUMENT, "must be a size")) << size;
  }
  EXPECT_EQ(options.context.cache_max_bytes, 7);
  EXPECT_TRUE(Fails(options.Set("threads", "1025"), TARE_BAD_ARGUMENT, "threads: '1025' must be a number from 0"));
  EXPECT_TRUE(Fails(options.Set("engine", "gpu"), TARE_BAD_ARGUMENT, "auto, xnnpack or native"));
  EXPECT_TRUE(Fails(options.Set("skip_checksums", "maybe"), TARE_BAD_ARGUMENT, "true"));
  EXPECT_TRUE(Fails(options.Set("cash", "x"), TARE_BAD_ARGUMENT, "cash: there is no such option; there are: cache"));
  EXPECT_TRUE(Fails(options.Set("threads", nullptr), TARE_BAD_ARGUMENT, "is null"));
}

TEST(OptionsTest, TheEnvironmentIsReadOnlyOnRequestAndWholeOrNotAtAll) {
  setenv("TARE_THREADS", "3", 1);
  setenv("TARE_MAX_RUN_BYTES", "lots", 1);
  EXPECT_EQ(Ok(Context::Create({.threads = 1})).threads(), 1);
  Options options;
  EXPECT_TRUE(Fails(options.SetFromEnvironment(), TARE_BAD_ARGUMENT, "TARE_MAX_RUN_BYTES: 'lots'"));
  EXPECT_EQ(options.context.threads, 0);
  setenv("TARE_MAX_RUN_BYTES", "", 1);
  Ok(options.SetFromEnvironment());
  EXPECT_EQ(options.context.threads, 3);
  unsetenv("TARE_THREADS");
}

}  // namespace
}  // namespace tare::test
