// Counts allocations and makes them fail. It replaces operator new, and so is a program of its own.

#include <xnnpack.h>

#include <atomic>
#include <cstdlib>

#include "backend/formats/tare_file.h"
#include "tests/support/running.h"

namespace {

std::atomic<int64_t> allocations = 0;
std::atomic<int64_t> failing_allocation = -1;

void* Allocate(size_t alignment, size_t size) {
  void* memory = nullptr;
  if (allocations++ == failing_allocation) return nullptr;
  return posix_memalign(&memory, std::max(alignment, alignof(std::max_align_t)), std::max<size_t>(size, 1)) == 0
             ? memory
             : nullptr;
}

void* OrThrow(void* memory) { return memory != nullptr ? memory : throw std::bad_alloc(); }

}  // namespace

void* operator new(size_t size) { return OrThrow(Allocate(1, size)); }
void* operator new(size_t size, const std::nothrow_t&) noexcept { return Allocate(1, size); }
void* operator new(size_t size, std::align_val_t to) { return OrThrow(Allocate(static_cast<size_t>(to), size)); }
void* operator new(size_t size, std::align_val_t to, const std::nothrow_t&) noexcept {
  return Allocate(static_cast<size_t>(to), size);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::align_val_t) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t, std::align_val_t) noexcept { std::free(memory); }

namespace tare::test {
namespace {

void* AllocateAlignedForXnnpack(void*, size_t alignment, size_t size) {
  return failing_allocation < 0 ? Allocate(alignment, size) : std::aligned_alloc(alignment, RoundUp(size, alignment));
}

// XNNPACK's allocations are counted too. They are not made to fail, since it does not check them all.
const xnn_allocator kCountingAllocator = {
    .allocate = [](void*, size_t size) { return failing_allocation < 0 ? Allocate(1, size) : std::malloc(size); },
    .reallocate = [](void*, void* memory, size_t size) { return std::realloc(memory, size); },
    .deallocate = [](void*, void* memory) { std::free(memory); },
    .aligned_allocate = AllocateAlignedForXnnpack,
    .aligned_deallocate = [](void*, void* memory) { std::free(memory); },
};
const xnn_status kStarted = xnn_initialize(&kCountingAllocator);

TEST(Allocations, NoneAtAnUnchangedShape) {
  ASSERT_EQ(kStarted, xnn_status_success);
  for (EngineChoice engine : kBothEngines) {
    const auto executable = Must(Compile(SmallModel(1), {PickEngine(engine)}));
    const std::array shapes = {Shape{5, 64}};
    Must(executable->Reshape(shapes));
    std::vector<float> memory(4096);
    const int64_t before = allocations;
    for (size_t shift = 0; shift < 3; ++shift) {
      Must(executable->Reshape(shapes));
      Must(executable->Run(std::array<const void*, 1>{&memory[shift]}, std::array<void*, 1>{&memory[2000 + shift]}));
    }
    EXPECT_EQ(allocations, before);
  }
}

TEST(Allocations, AnyOneMayFail) {
  const tools::ScratchFolder folder = Scratch();
  const std::string model_path = folder / "model.tare";
  const std::string cache_path = folder / "cache";
  Must(WriteTareFile(model_path, {{"forward", SmallModel(1)}}));
  Random random(1);
  const Array input = RandomArray(random, {3, 64});
  const std::vector<Array> expected = Must(tools::RunArrays(*Must(Compile(SmallModel(1))), {input}));

  int fallbacks = 0;
  for (int64_t nth = 0, last = 1; nth <= last; ++nth) {
    std::filesystem::remove(cache_path);
    Array output = Array::Zeros(expected[0].type, expected[0].shape);
    const CacheOptions cache_options = QuickOptions();
    CompileOptions options;
    bool fell_back = false;
    const int64_t start = allocations;
    failing_allocation = start + nth;
    const Status status = [&]() -> Status {
      TARE_ASSIGN(const auto cache, CatchOutOfMemory([&]() -> Result<std::unique_ptr<WeightCache>> {
                    return std::make_unique<WeightCache>(cache_path, cache_options);
                  }));
      options.cache = cache.get();
      TARE_ASSIGN(const auto model, ModelFile::Open(model_path));
      TARE_ASSIGN(Graph graph, model->ReadMethod());
      TARE_ASSIGN(const auto executable, Compile(std::move(graph), options));
      fell_back = !executable->audit().stats.fallback_reason.empty();
      TARE_TRY(executable->Reshape({&input.shape, 1}));
      return executable->Run(std::array<const void*, 1>{input.bytes.data()}, std::array<void*, 1>{output.bytes.data()});
    }();
    failing_allocation = -1;
    last = std::max<int64_t>(last, allocations - start);
    fallbacks += fell_back;
    ASSERT_TRUE(status.ok() ? output == expected[0] : status.code() == Code::kOutOfMemory)
        << nth << ": " << status.message();
    if (nth % 8 == 0) {
      Launch(cache_path);
      ASSERT_EQ(Launch(cache_path).misses, 0) << nth;
    }
  }
  EXPECT_GT(fallbacks, 0) << "a failure while storing should leave the entry in memory";
}

}  // namespace
}  // namespace tare::test
