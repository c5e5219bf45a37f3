// A cache over a long life: updates, upgrades, eviction and upkeep.

#include <fstream>

#include "backend/engines/native/engine.h"
#include "backend/formats/tare_file.h"
#include "tests/support/running.h"
#include "tests/support/watched_file_system.h"

namespace tare::test {
namespace {

namespace fs = std::filesystem;

class CacheLifetime : public testing::Test {
 protected:
  Result<std::unique_ptr<Executable>> LoadFile(const std::string& model_path, std::string_view method = {}) const {
    WeightCache cache(path_, QuickOptions());
    TARE_ASSIGN(Graph graph, Must(ModelFile::Open(model_path))->ReadMethod(method));
    return Compile(std::move(graph), {.cache = &cache});
  }

  static bool Computes(Executable& executable, uint32_t seed) {
    Random random(0);
    const Array input = RandomArray(random, {2, 64});
    return Must(tools::RunArrays(executable, {input})) ==
           Must(tools::RunArrays(*Must(Compile(SmallModel(seed))), {input}));
  }

  tools::ScratchFolder folder_ = Scratch();
  std::string path_ = folder_ / "cache";
  std::string model_ = folder_ / "model.tare";
};

TEST_F(CacheLifetime, AWarmLoadNeitherWritesNorLocksTheFile) {
  Launch(path_);
  WatchedFileSystem watcher([&](const FileCall& call) {
    EXPECT_FALSE(call.kind >= FileCall::kWrite && !call.path.ends_with(".used")) << call.kind;
    return Status();
  });
  const CacheStats stats = Launch(path_, 1, {.file_system = &watcher});
  EXPECT_EQ(stats.hits, kSmallModelEntries);
  EXPECT_EQ(stats.source_bytes_read + stats.heap_bytes, 0);
}

TEST_F(CacheLifetime, TheFilesArePrivate) {
  Launch(path_);
  Must(WeightCache(path_, QuickOptions()).Prune());
  for (const auto& file : fs::directory_iterator(folder_ / ".")) {
    EXPECT_EQ(file.status().permissions(), fs::perms::owner_read | fs::perms::owner_write) << file.path();
  }
}

TEST_F(CacheLifetime, ARunningModelOutlivesPruneClearAndDeletion) {
  const std::function<void()> removals[] = {[&] { Must(WeightCache(path_, QuickOptions()).Prune(0)); },
                                            [&] { Must(WeightCache(path_, QuickOptions()).Clear()); },
                                            [&] { fs::remove(path_); }};
  for (const auto& remove : removals) {
    WeightCache cache(path_, QuickOptions());
    Loaded running(1, &cache);
    remove();
    EXPECT_TRUE(running.IsRight());
    EXPECT_EQ(Loaded(2, &cache).stats().heap_bytes, 0) << "the open cache moves on to a new file";
    EXPECT_EQ(Launch(path_, 2).misses, 0);
    EXPECT_EQ(Launch(path_, 1).hits, 0);
    EXPECT_TRUE(running.IsRight());
  }
}

TEST_F(CacheLifetime, TenUpgradesLeaveTheFileBounded) {
  Random random(1);
  GraphBuilder builder;
  const ValueId hidden =
      Layer::Make(random, DataType::kQbint4, 96, 64).AddTo(builder, "a", builder.Input(DataType::kFp32, {2, 64}));
  builder.Output(Layer::Make(random, DataType::kQcint8, 64, 96).AddTo(builder, "b", hidden));
  const Graph graph = Must(std::move(builder).Build());
  const auto misses_with = [&](int version) {
    const std::string layout = Concat("layout ", version);
    kernels::KernelSet set = NativeEngine::ForHost().kernels();
    set.order.id = layout.c_str();
    const NativeEngine engine(set);
    WeightCache cache(path_, QuickOptions());
    return Must(Compile(graph, {PickEngine(EngineChoice::kNative, engine), &cache}))->audit().stats.misses;
  };

  misses_with(0);
  const uint64_t one_version = fs::file_size(path_);
  misses_with(1);
  EXPECT_EQ(misses_with(0) + misses_with(1), 0) << "two versions can take turns";
  for (int version = 2; version < 12; ++version) {
    EXPECT_EQ(misses_with(version), 2);
    EXPECT_EQ(misses_with(version), 0);
    EXPECT_LE(fs::file_size(path_), 3 * one_version);
  }
}

TEST_F(CacheLifetime, AModelReplacedInPlaceIsNotMistakenForTheOldOne) {
  Must(WriteTareFile(model_, {{"forward", SmallModel(1)}}));
  Must(WriteTareFile(folder_ / "update", {{"forward", SmallModel(2)}}));
  ASSERT_EQ(fs::file_size(model_), fs::file_size(folder_ / "update"));
  EXPECT_TRUE(Computes(*Must(LoadFile(model_)), 1));
  const auto time = fs::last_write_time(model_);
  Overwrite(model_, Contents(folder_ / "update"));
  fs::last_write_time(model_, time);
  EXPECT_TRUE(Computes(*Must(LoadFile(model_)), 2));
}

TEST_F(CacheLifetime, ADamagedCopyDoesNotPoisonTheGoodOne) {
  Must(WriteTareFile(model_, {{"forward", SmallModel(1)}}));
  std::string damaged = Contents(model_);
  damaged[1000] ^= 1;
  Overwrite(folder_ / "damaged", damaged);
  EXPECT_FAILS(LoadFile(folder_ / "damaged"), "'first'", "damaged");
  EXPECT_TRUE(Computes(*Must(LoadFile(model_)), 1));
}

TEST_F(CacheLifetime, AnAddedMethodCostsOnlyItsOwnBytes) {
  Must(WriteTareFile(model_, {{"forward", SmallModel(1)}}));
  Must(LoadFile(model_));
  const uint64_t before = fs::file_size(path_);
  Graph adapted = SmallModel(1);
  const std::vector<float> adapter(48, 0.5f);
  *std::ranges::find(adapted.constants, "addend", &Constant::name) =
      Constant::CopyOf("adapter", std::as_bytes(std::span(adapter)));
  Must(WriteTareFile(model_, {{"forward", SmallModel(1)}, {"adapted", adapted}}));
  EXPECT_EQ(Must(LoadFile(model_, "adapted"))->audit().stats.source_bytes_read, 48 * sizeof(float));
  EXPECT_EQ(fs::file_size(path_), before + cache::RecordSize(48 * sizeof(float)));
}

TEST_F(CacheLifetime, AHundredCyclesLeaveNothingBehind) {
  Must(WriteTareFile(model_, {{"forward", SmallModel(1)}}));
  const auto footprint = [&] {
    std::ifstream maps("/proc/self/maps");
    size_t mappings = 0;
    for (std::string line; std::getline(maps, line);) mappings += line.find(folder_ / "") != std::string::npos;
    return std::tuple(fs::file_size(path_), fs::file_size(path_ + ".used"), mappings,
                      std::distance(fs::directory_iterator("/proc/self/fd"), fs::directory_iterator()));
  };
  Must(LoadFile(model_));
  Must(LoadFile(model_));
  const auto before = footprint();
  EXPECT_EQ(std::get<2>(before), 0);
  for (int cycle = 0; cycle < 100; ++cycle) EXPECT_TRUE(Computes(*Must(LoadFile(model_)), 1));
  EXPECT_EQ(footprint(), before);
}

TEST_F(CacheLifetime, ACapEvictsTheLeastRecentlyUsed) {
  Launch(path_, 1);
  CacheOptions options = QuickOptions();
  options.max_bytes = fs::file_size(path_) * 9 / 2;
  for (uint32_t model : {2, 3, 4, 1, 5}) {
    Launch(path_, model, options);
    EXPECT_LE(fs::file_size(path_), options.max_bytes);
  }
  for (uint32_t kept : {5, 1, 4}) EXPECT_EQ(Launch(path_, kept).misses, 0) << kept;
  EXPECT_EQ(Launch(path_, 2).hits, 0);
}

TEST_F(CacheLifetime, AModelOverTheCapKeepsTheRestInMemory) {
  CacheOptions options = QuickOptions();
  options.max_bytes = 4000;
  Launch(path_, 1, options);
  const std::string stored = Contents(path_);
  const CacheStats again = Launch(path_, 1, options);
  EXPECT_THAT(again.fallback_reason, testing::HasSubstr("cap of 4000 bytes"));
  EXPECT_GT(again.hits, 0);
  EXPECT_LE(stored.size(), options.max_bytes);
  EXPECT_TRUE(Contents(path_) == stored) << "no launch rewrites the file";
}

TEST_F(CacheLifetime, ADescriptorIsUsedButNeverReplaced) {
  for (const uint64_t hits : {size_t{0}, kSmallModelEntries}) {
    WeightCache cache(HostFileSystem().Open(path_, FileSystem::Mode::kCreatePrivate), QuickOptions());
    EXPECT_EQ(Loaded(1, &cache).stats().hits, hits);
    EXPECT_FAILS(cache.Prune(), "descriptor");
  }
  EXPECT_EQ(Launch(path_).misses, 0);
}

CacheKey KeyOf(uint64_t number) { return {DigestOf(BytesOf(number)), number}; }

TEST_F(CacheLifetime, OpeningReadsLittleOfALargeCache) {
  constexpr uint64_t kEntries = 3000;
  {
    WeightCache cache(path_, QuickOptions());
    for (uint64_t i = 0; i < kEntries; ++i) cache.Store(KeyOf(i), Must(Block::CopyOf(BytesOf(i))));
  }
  size_t reads = 0;
  WatchedFileSystem counter([&](const FileCall& call) { return reads += call.kind == FileCall::kRead, Status(); });
  WeightCache cache(path_, {.file_system = &counter});
  EXPECT_LT(reads, 10);
  for (uint64_t i = 0; i < kEntries; ++i) {
    const WeightCache::Entry entry = cache.Find(KeyOf(i).digest);
    ASSERT_TRUE(entry != nullptr && LoadUnaligned<uint64_t>(entry->data.bytes, 0) == i);
  }
  EXPECT_EQ(cache.Find(KeyOf(kEntries).digest), nullptr);
}

// Entries 0 to 2 are indexed and 3 is not. Entry i is 100 i + 1 bytes of value i.
TEST_F(CacheLifetime, AVersion1FileOpensWhole) {
  Overwrite(path_, Contents(TARE_TESTS_DIR "/cache/version1.cache"));
  WeightCache cache(path_, QuickOptions());
  for (uint64_t i = 0; i < 4; ++i) {
    const WeightCache::Entry entry = cache.Find(KeyOf(i).digest);
    ASSERT_NE(entry, nullptr);
    EXPECT_TRUE(std::ranges::equal(entry->data.bytes, std::vector(100 * i + 1, static_cast<std::byte>(i))));
  }
  EXPECT_THAT(Must(cache.Verify()).damage, testing::IsEmpty());
}

}  // namespace
}  // namespace tare::test
