#include "tests/support/running.h"

#include <cmath>

#include "tests/support/watched_file_system.h"
#include "tools/cases/poison.h"

namespace tare::test {

std::vector<Array> RunEveryWay(const Graph& graph, const std::vector<Array>& inputs, EngineChoice engine,
                               pthreadpool_t pool) {
  const tools::ScratchFolder folder = Scratch();
  std::vector<Array> first;
  for (const std::string_view phase : {"off", "cold", "warm"}) {
    std::optional<WeightCache> cache;
    if (phase != "off") cache.emplace(folder / "cache", QuickOptions());
    Graph copy = graph;
    tools::Poisoner poisoner;
    poisoner.Apply(copy);
    const auto executable = Must(Compile(std::move(copy), {PickEngine(engine), cache ? &*cache : nullptr, pool}));
    const std::vector<Array> outputs = Must(tools::RunArrays(*executable, inputs, tools::Buffers::kGuarded));
    if (phase == "off") first = outputs;
    EXPECT_TRUE(outputs == first) << phase;
    const CacheStats& stats = executable->audit().stats;
    EXPECT_EQ(phase == "warm" ? stats.misses + stats.source_bytes_read + stats.heap_bytes : stats.hits, 0) << phase;
  }
  return first;
}

::testing::AssertionResult IsClose(const Array& actual, std::span<const double> expected, double tolerance) {
  if (actual.size() != expected.size()) {
    return ::testing::AssertionFailure() << ToString(actual.shape) << " has not " << expected.size() << " elements";
  }
  double largest = 0;
  for (double number : expected) largest = std::max(largest, std::abs(number));
  for (size_t i = 0; i < expected.size(); ++i) {
    if (std::abs(actual.at(i) - expected[i]) <= tolerance * largest) continue;
    return ::testing::AssertionFailure() << "element " << i << " is " << actual.at(i) << ", not " << expected[i];
  }
  return ::testing::AssertionSuccess();
}

Loaded::Loaded(uint32_t seed, WeightCache* cache, EngineChoice engine, pthreadpool_t pool)
    : seed_(seed), engine_(engine), executable_(Must(Compile(SmallModel(seed), {PickEngine(engine), cache, pool}))) {}

bool Loaded::IsRight() {
  Random random(seed_);
  const Array input = RandomArray(random, {3, 64});
  return Must(tools::RunArrays(*executable_, {input})) ==
         Must(tools::RunArrays(*Loaded(seed_, nullptr, engine_).executable_, {input}));
}

CacheOptions QuickOptions() {
  static WatchedFileSystem never_syncing;
  return {.commit_delay = std::chrono::hours(1), .file_system = &never_syncing};
}

CacheStats Launch(const std::string& path, uint32_t seed, const CacheOptions& options) {
  WeightCache cache(path, options);
  Loaded model(seed, &cache);
  EXPECT_TRUE(model.IsRight());
  return model.stats();
}

}  // namespace tare::test
