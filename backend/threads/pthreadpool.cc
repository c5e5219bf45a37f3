// pthreadpool's C interface, on a WorkerPool. It is linked in place of that library, so that XNNPACK's loops run on the
// same workers as the native engine's. It has the functions of October 2025, which include those of earlier versions.

#include <cpuinfo.h>
#include <pthreadpool.h>

#include <optional>
#include <tuple>
#include <utility>

#include "backend/threads/flush_denormals.h"
#include "backend/threads/tile_grid.h"
#include "backend/threads/worker_pool.h"

namespace tare {
namespace {

WorkerPool* Unwrap(pthreadpool_t pool) { return reinterpret_cast<WorkerPool*>(pool); }

// The kinds of core that an operator has kernels for, by cpuinfo's numbers.
struct Uarchs {
  uint32_t fallback = 0;
  uint32_t last = 0;

  uint32_t OfThisCore() const {
    const uint32_t index = cpuinfo_get_current_uarch_index_with_default(fallback);
    return index <= last ? index : fallback;
  }
};

// What a task is told before its indices.
std::tuple<> NoIds(size_t, Uarchs) { return {}; }
std::tuple<size_t> WithThread(size_t thread, Uarchs) { return thread; }
std::tuple<uint32_t> WithNarrowThread(size_t thread, Uarchs) { return thread; }
std::tuple<uint32_t> WithUarch(size_t, Uarchs uarchs) { return uarchs.OfThisCore(); }
std::tuple<uint32_t, size_t> WithBoth(size_t thread, Uarchs uarchs) { return {uarchs.OfThisCore(), thread}; }

enum class Tiles { kFixed, kDynamic };  // a task takes one tile, or any number

template <typename>
struct FunctionOf;
template <typename... Parameters>
struct FunctionOf<std::tuple<Parameters...>> {
  using Type = void (*)(Parameters...);
};

// One call of a pthreadpool_parallelize function, which takes `kSizes` ranges and tile sizes.
template <size_t kSizes, size_t kTiled, Tiles kTiles, auto kIds>
struct Loop {
  using Grid = TileGrid<kSizes - kTiled, kTiled>;
  using Task =
      typename FunctionOf<decltype(std::tuple_cat(std::tuple<void*>(), kIds(0, {}), typename Grid::Numbers()))>::Type;
  Task task;
  void* context;
  Uarchs uarchs;
  Grid grid;
  uint32_t flags;

  void RunOn(pthreadpool_t pool) const {
    if (pool == nullptr) return RunTiles(this, 0, 0, grid.size());
    Unwrap(pool)->Run(grid.size(), RunTiles, this);
  }

  static void RunTiles(const void* self, size_t thread, size_t first, size_t end) {
    const Loop& loop = *static_cast<const Loop*>(self);
    std::optional<FlushDenormals> flush;
    if ((loop.flags & PTHREADPOOL_FLAG_DISABLE_DENORMALS) != 0) flush.emplace();
    const auto lead = std::tuple_cat(std::tuple(loop.context), kIds(thread, loop.uarchs));
    loop.grid.ForEach(first, end, kTiles == Tiles::kDynamic,
                      [&](const auto& tile) { std::apply(loop.task, std::tuple_cat(lead, tile)); });
  }
};

}  // namespace
}  // namespace tare

// NOLINTBEGIN(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name)

// A list of parameters, or with an empty `type`, of arguments.
#define TARE_SIZES_1(type) type a
#define TARE_SIZES_2(type) TARE_SIZES_1(type), type b
#define TARE_SIZES_3(type) TARE_SIZES_2(type), type c
#define TARE_SIZES_4(type) TARE_SIZES_3(type), type d
#define TARE_SIZES_5(type) TARE_SIZES_4(type), type e
#define TARE_SIZES_6(type) TARE_SIZES_5(type), type f
#define TARE_SIZES_7(type) TARE_SIZES_6(type), type g
#define TARE_SIZES_8(type) TARE_SIZES_7(type), type h

#define TARE_LOOP_TYPE(sizes, tiled, tiles, ids) tare::Loop<sizes, tiled, tare::Tiles::tiles, tare::ids>

#define TARE_LOOP(name, sizes, ...)                                                                      \
  void pthreadpool_parallelize_##name(pthreadpool_t pool, TARE_LOOP_TYPE(sizes, __VA_ARGS__)::Task task, \
                                      void* context, TARE_SIZES_##sizes(size_t), uint32_t flags) {       \
    using Call = TARE_LOOP_TYPE(sizes, __VA_ARGS__);                                                     \
    Call{task, context, {}, Call::Grid({TARE_SIZES_##sizes()}), flags}.RunOn(pool);                      \
  }

#define TARE_UARCH_LOOP(name, sizes, ...)                                                                          \
  void pthreadpool_parallelize_##name(pthreadpool_t pool, TARE_LOOP_TYPE(sizes, __VA_ARGS__)::Task task,           \
                                      void* context, uint32_t fallback, uint32_t last, TARE_SIZES_##sizes(size_t), \
                                      uint32_t flags) {                                                            \
    using Call = TARE_LOOP_TYPE(sizes, __VA_ARGS__);                                                               \
    Call{task, context, {fallback, last}, Call::Grid({TARE_SIZES_##sizes()}), flags}.RunOn(pool);                  \
  }

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

pthreadpool_t pthreadpool_create(size_t threads) {
  if (threads == 0) threads = std::max(std::thread::hardware_concurrency(), 1U);
  return reinterpret_cast<pthreadpool_t>(tare::WorkerPool::Start(threads).release());
}

void pthreadpool_destroy(pthreadpool_t pool) { delete tare::Unwrap(pool); }

size_t pthreadpool_get_threads_count(pthreadpool_t pool) { return pool == nullptr ? 1 : tare::Unwrap(pool)->threads(); }

// A current XNNPACK names these for apps that lend it their own threads. Tare lends none, and each says so.
struct pthreadpool_executor;
pthreadpool_t pthreadpool_create_v2(pthreadpool_executor*, void*, size_t) { return nullptr; }
bool pthreadpool_update_executor(pthreadpool_t, pthreadpool_executor*, void*) { return false; }
void pthreadpool_release_executor_threads(pthreadpool_t) {}
size_t pthreadpool_set_threads_count(pthreadpool_t pool, size_t) { return pthreadpool_get_threads_count(pool); }

// The name, how many sizes it takes, how many of those are tile sizes, and what its task takes.
TARE_LOOP(1d, 1, 0, kFixed, NoIds)
TARE_LOOP(1d_with_thread, 1, 0, kFixed, WithThread)
TARE_UARCH_LOOP(1d_with_uarch, 1, 0, kFixed, WithUarch)
TARE_LOOP(1d_tile_1d, 2, 1, kFixed, NoIds)
TARE_LOOP(1d_tile_1d_dynamic, 2, 1, kDynamic, NoIds)
TARE_LOOP(1d_tile_1d_dynamic_with_thread, 2, 1, kDynamic, WithNarrowThread)
TARE_UARCH_LOOP(1d_tile_1d_dynamic_with_uarch_with_thread, 2, 1, kDynamic, WithBoth)
TARE_LOOP(2d, 2, 0, kFixed, NoIds)
TARE_LOOP(2d_with_thread, 2, 0, kFixed, WithThread)
TARE_LOOP(2d_tile_1d, 3, 1, kFixed, NoIds)
TARE_UARCH_LOOP(2d_tile_1d_with_uarch, 3, 1, kFixed, WithUarch)
TARE_UARCH_LOOP(2d_tile_1d_with_uarch_with_thread, 3, 1, kFixed, WithBoth)
TARE_LOOP(2d_tile_1d_dynamic, 3, 1, kDynamic, NoIds)
TARE_LOOP(2d_tile_1d_dynamic_with_thread, 3, 1, kDynamic, WithNarrowThread)
TARE_UARCH_LOOP(2d_tile_1d_dynamic_with_uarch_with_thread, 3, 1, kDynamic, WithBoth)
TARE_LOOP(2d_tile_2d, 4, 2, kFixed, NoIds)
TARE_LOOP(2d_tile_2d_dynamic, 4, 2, kDynamic, NoIds)
TARE_UARCH_LOOP(2d_tile_2d_dynamic_with_uarch, 4, 2, kDynamic, WithUarch)
TARE_LOOP(2d_tile_2d_dynamic_with_thread, 4, 2, kDynamic, WithNarrowThread)
TARE_UARCH_LOOP(2d_tile_2d_with_uarch, 4, 2, kFixed, WithUarch)
TARE_LOOP(3d, 3, 0, kFixed, NoIds)
TARE_LOOP(3d_tile_1d, 4, 1, kFixed, NoIds)
TARE_LOOP(3d_tile_1d_with_thread, 4, 1, kFixed, WithThread)
TARE_UARCH_LOOP(3d_tile_1d_with_uarch, 4, 1, kFixed, WithUarch)
TARE_UARCH_LOOP(3d_tile_1d_with_uarch_with_thread, 4, 1, kFixed, WithBoth)
TARE_LOOP(3d_tile_1d_dynamic, 4, 1, kDynamic, NoIds)
TARE_LOOP(3d_tile_1d_dynamic_with_thread, 4, 1, kDynamic, WithNarrowThread)
TARE_UARCH_LOOP(3d_tile_1d_dynamic_with_uarch_with_thread, 4, 1, kDynamic, WithBoth)
TARE_LOOP(3d_tile_2d, 5, 2, kFixed, NoIds)
TARE_LOOP(3d_tile_2d_dynamic, 5, 2, kDynamic, NoIds)
TARE_UARCH_LOOP(3d_tile_2d_dynamic_with_uarch, 5, 2, kDynamic, WithUarch)
TARE_LOOP(3d_tile_2d_dynamic_with_thread, 5, 2, kDynamic, WithNarrowThread)
TARE_UARCH_LOOP(3d_tile_2d_with_uarch, 5, 2, kFixed, WithUarch)
TARE_LOOP(4d, 4, 0, kFixed, NoIds)
TARE_LOOP(4d_tile_1d, 5, 1, kFixed, NoIds)
TARE_LOOP(4d_tile_2d, 6, 2, kFixed, NoIds)
TARE_UARCH_LOOP(4d_tile_2d_with_uarch, 6, 2, kFixed, WithUarch)
TARE_LOOP(4d_tile_2d_dynamic, 6, 2, kDynamic, NoIds)
TARE_UARCH_LOOP(4d_tile_2d_dynamic_with_uarch, 6, 2, kDynamic, WithUarch)
TARE_LOOP(5d, 5, 0, kFixed, NoIds)
TARE_LOOP(5d_tile_1d, 6, 1, kFixed, NoIds)
TARE_LOOP(5d_tile_2d, 7, 2, kFixed, NoIds)
TARE_LOOP(6d, 6, 0, kFixed, NoIds)
TARE_LOOP(6d_tile_1d, 7, 1, kFixed, NoIds)
TARE_LOOP(6d_tile_2d, 8, 2, kFixed, NoIds)

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
// NOLINTEND(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name)
