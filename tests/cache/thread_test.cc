// Threads on one cache. CI runs these under ThreadSanitizer too.

#include <future>
#include <thread>

#include "tests/support/running.h"

namespace tare::test {
namespace {

TEST(Threads, EightLoadRunAndDestroyOverlappingModels) {
  const tools::ScratchFolder folder = Scratch();
  CacheOptions options = QuickOptions();
  options.commit_delay = std::chrono::milliseconds(1);
  WeightCache shared(folder / "cache", options);
  Loaded bystander(0, &shared);
  const auto workspace = std::make_shared<Workspace>();

  const auto work = [&](uint32_t thread) {
    Random random(thread);
    for (int round = 0; round < 12; ++round) {
      WeightCache own(folder / "cache", options);
      WeightCache& cache = thread % 4 == 0 ? own : shared;
      Loaded model(Between(random, 0, 3), &cache, kBothEngines[round % 2]);
      if (round == 4) (void)cache.Prune();
      if (round == 7 && thread == 1) (void)cache.Clear();
      if (round % 3 == 0) {
        Graph damaged = SmallModel(Between(random, 4, 1000));
        damaged.constants.back().hash = Digest();
        EXPECT_FAILS(Compile(std::move(damaged), {.cache = &cache}), "do not match its digest");
      }
      const auto sharing =
          Must(Compile(SmallModel(1), {PickEngine(kBothEngines[thread % 2]), &cache, nullptr, workspace}));
      EXPECT_TRUE(tools::RunArrays(*sharing, {RandomArray(random, {Between(random, 1, 8), 64})}).ok());
      EXPECT_TRUE(model.IsRight());
    }
  };
  std::vector<std::future<void>> threads(8);
  for (uint32_t i = 0; i < threads.size(); ++i) threads[i] = std::async(std::launch::async, work, i);
  for (auto& thread : threads) thread.get();
  EXPECT_TRUE(bystander.IsRight());
  EXPECT_THAT(Must(shared.Verify()).damage, testing::IsEmpty());
}

TEST(Threads, TheFileIsSyncedWithoutBeingAskedOrClosed) {
  const tools::ScratchFolder folder = Scratch();
  CacheOptions options = QuickOptions();
  options.commit_delay = std::chrono::milliseconds(5);
  WeightCache cache(folder / "cache", options);
  const Loaded model(1, &cache);
  const auto is_synced = [&] {
    return Must(cache.Info()).synced_bytes == std::filesystem::file_size(folder / "cache");
  };
  for (int polls = 0; polls < 60000 && !is_synced(); ++polls) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  EXPECT_TRUE(is_synced());
}

}  // namespace
}  // namespace tare::test
