// The loops that XNNPACK asks of pthreadpool.

#include <gmock/gmock.h>

#include <limits>
#include <mutex>
#include <random>

#include "backend/base/thread_pool.h"
#include "backend/threads/tile_grid.h"

namespace tare::test {
namespace {

using ::testing::Each;
using ::testing::UnorderedElementsAreArray;

TEST(TileGrid, AnySplitOfItsTilesCoversEachPointOnce) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 500; ++trial) {
    const auto up_to = [&](size_t most) { return size_t{1} + random() % most; };
    const std::array<size_t, 5> sizes = {up_to(3), up_to(10) - 1, up_to(9), up_to(5), up_to(12)};
    const bool may_merge = trial % 2 == 0;
    const TileGrid<3, 2> grid(sizes);
    std::vector<int> visits(sizes[0] * sizes[1] * sizes[2]);
    for (size_t first = 0, end = 0; first < grid.size(); first = end) {
      end = first + up_to(grid.size() - first);
      grid.ForEach(first, end, may_merge, [&](const std::array<size_t, 5>& tile) {
        const auto [i, j, k, rows, columns] = tile;
        EXPECT_TRUE(j % sizes[3] == 0 && k % sizes[4] == 0 && j + rows <= sizes[1] && k + columns <= sizes[2]);
        EXPECT_TRUE(may_merge || (rows <= sizes[3] && columns <= sizes[4]));
        for (size_t n = 0; n < rows * columns; ++n)
          ++visits.at((i * sizes[1] + j + n / columns) * sizes[2] + k + n % columns);
      });
    }
    ASSERT_THAT(visits, Each(1)) << "trial " << trial;
  }
}

TEST(Loops, ATaskGetsItsThreadThenItsIndicesThenItsTileSize) {
  struct Calls {
    std::mutex mutex;
    std::vector<std::array<size_t, 4>> indices;
  };
  const auto task = [](void* context, size_t thread, size_t i, size_t j, size_t k, size_t size) {
    EXPECT_LT(thread, 2);
    Calls& calls = *static_cast<Calls*>(context);
    const std::lock_guard guard(calls.mutex);
    calls.indices.push_back({i, j, k, size});
  };
  const std::vector<std::array<size_t, 4>> expected = {{0, 0, 0, 4}, {0, 0, 4, 1}, {1, 0, 0, 4}, {1, 0, 4, 1}};
  for (const size_t threads : {1, 2}) {
    Calls calls;
    pthreadpool_parallelize_3d_tile_1d_with_thread(MakeThreadPool(threads).get(), task, &calls, 2, 1, 5, 4, 0);
    EXPECT_THAT(calls.indices, UnorderedElementsAreArray(expected));
  }
}

TEST(Loops, DenormalsAreFlushedOnlyInTheTasksThatAskForIt) {
  const auto halve_least = [](void* context, size_t i) {
    const volatile float least = std::numeric_limits<float>::min();
    static_cast<float*>(context)[i] = least / 2;
  };
  for (const size_t threads : {1, 3}) {
    const ThreadPool pool = MakeThreadPool(threads);
    std::vector<float> halves(5000, 1);
    pthreadpool_parallelize_1d(pool.get(), halve_least, halves.data(), halves.size(),
                               PTHREADPOOL_FLAG_DISABLE_DENORMALS);
    EXPECT_THAT(halves, Each(0.0F));
    pthreadpool_parallelize_1d(pool.get(), halve_least, halves.data(), halves.size(), 0);
    EXPECT_THAT(halves, Each(0x1p-127F));
  }
}

}  // namespace
}  // namespace tare::test
