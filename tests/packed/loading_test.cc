// What a packed model gives: the same bits and the same source file, on any CPU, or else an error.

#include "tests/packed/packing.h"

namespace tare::test {
namespace {

using PackedLoading = PackingTest;

TEST_F(PackedLoading, TheFirstLaunchReadsNoSourceAndMakesNoCache) {
  for (const std::string& path : {packed, folder / "packed.pte"}) {
    Must(Pack(path));
    const std::vector<std::string> before = Names();
    {
      WeightCache cache(folder / "cache", {.create_on_demand = true});
      const Outcome first = Run(path, &cache);
      EXPECT_EQ(first.outputs, Run(source).outputs);
      EXPECT_EQ(first.stats.hits, kNativeModelEntries);
      EXPECT_EQ(first.stats.misses + first.stats.source_bytes_read + first.stats.heap_bytes, 0);
      Must(cache.Commit());
    }
    EXPECT_EQ(Names(), before);
  }
}

TEST_F(PackedLoading, AnotherEngineConvertsIntoTheCacheOnce) {
  Must(Pack(packed));
  for (const bool is_first : {true, false}) {
    CacheOptions options = QuickOptions();
    options.create_on_demand = true;
    WeightCache cache(folder / "cache", options);
    const Outcome converted = Run(packed, &cache, EngineChoice::kXnnpack);
    EXPECT_EQ(converted.outputs, Run(source, nullptr, EngineChoice::kXnnpack).outputs);
    EXPECT_EQ(converted.stats.misses != 0, is_first);
    EXPECT_EQ(converted.stats.heap_bytes, 0);
  }
}

TEST_F(PackedLoading, SaysHowMuchIsLeftToTheDevice) {
  Must(Pack(packed, {.engine = EngineChoice::kXnnpack}));
  const uint64_t promised = Must(ModelFile::Open(packed))->packed()->table().device_bytes;
  const uint64_t cached = Run(packed, nullptr, EngineChoice::kXnnpack).stats.heap_bytes;
  EXPECT_NEAR(promised, cached, cached / 4.0);
}

TEST_F(PackedLoading, RandomLayersComeBackWholeFromEveryTarget) {
  Random random(13);
  for (const kernels::Target& target : kernels::kTargets) {
    for (const DataType type : {DataType::kQbint4, DataType::kQcint4, DataType::kQcint8, DataType::kFp32}) {
      const size_t n = Between(random, 128, 200),
                   k = type == DataType::kQbint4 ? 32 * Between(random, 2, 5) : Between(random, 64, 99);
      SCOPED_TRACE(Concat(target.name, " ", type, " ", n, "x", k));
      GraphBuilder builder;
      const Layer layer = Layer::Make(random, type, n, k, /*with_bias=*/n % 2 == 0);
      builder.Output(layer.AddTo(builder, "layer", builder.Input(DataType::kFp32, {2, k})));
      Save(Must(std::move(builder).Build()));
      Must(Pack(packed, {&target, EngineChoice::kNative}));
      EXPECT_EQ(Must(ModelFile::Open(packed))->packed()->table().entries.size(), 1);
      EXPECT_TRUE(Unpacked(packed) == Contents(source));
      EXPECT_EQ(Run(packed).outputs, Run(source).outputs);
    }
  }
}

TEST_F(PackedLoading, LayersOfSeveralStripesAreStoredOnce) {
  Random random(17);
  constexpr size_t kChannels = 601, kDepth = 512;
  GraphBuilder builder;
  const ValueId input = builder.Input(DataType::kFp32, {1, kDepth});
  builder.Output(Layer::Make(random, DataType::kQcint8, 4 * kChannels, kDepth).AddTo(builder, "qc8", input));
  builder.Output(Layer::Make(random, DataType::kFp32, kChannels, kDepth).AddTo(builder, "fp32", input));
  const std::vector<float> transposed = RandomFloats(random, kDepth * kChannels);
  const ValueId weights = builder.Constant("transposed", {kDepth, kChannels}, transposed);
  builder.Output(builder.Add(Op::kLinear, {input, weights}, Product{.transposed = true}));
  Save(Must(std::move(builder).Build()));
  Must(Pack(packed, {.engine = EngineChoice::kNative}, {.threads = 3}));
  EXPECT_LT(Contents(packed).size(), 1.06 * Contents(source).size());
  EXPECT_EQ(Run(packed).stats.misses, 0);
  EXPECT_EQ(Run(packed).outputs, Run(source).outputs);
  EXPECT_TRUE(Unpacked(packed) == Contents(source));
}

TEST_F(PackedLoading, PackingAgainForAnotherTargetIsAsFromTheSource) {
  const PackOptions for_phone{kernels::FindTarget("neon_i8mm"), EngineChoice::kNative};
  Must(Pack(packed, {kernels::FindTarget("avx2"), EngineChoice::kNative}));
  Must(PackModel(*Must(ModelFile::Open(packed)), packed, for_phone, {.file_system = &unsynced}));
  Must(Pack(folder / "direct.tare", for_phone, {.threads = 2}));
  EXPECT_TRUE(Contents(packed) == Contents(folder / "direct.tare"));
}

TEST_F(PackedLoading, NoChangedByteGivesAWrongAnswerOrPassesVerification) {
  const std::vector<Array> expected = Run(source).outputs;
  Random random(19);
  for (const std::string& path : {packed, folder / "packed.pte"}) {
    Must(Pack(path));
    const std::string whole = Contents(path);
    for (size_t at = 0; at < whole.size(); at += at < 64 ? 3 : Between(random, 1, 300)) {
      std::string damaged = whole;
      damaged[at] = static_cast<char>(damaged[at] ^ 1 << Between(random, 0, 7));
      const auto model = ModelFile::Open(InMemory(damaged));
      const Status verified = model.ok() ? VerifyModel(**model, nullptr) : model.status();
      // The first bytes say that it is a packed model at all.
      EXPECT_FAILS(verified, at < 64 ? "" : "fetch it again") << at;
      const Result<Outcome> ran = Run(InMemory(damaged));
      EXPECT_TRUE(!ran.ok() || ran->outputs == expected) << at;
    }
    for (const size_t size : {size_t{64}, whole.size() / 2, whole.size() - 1}) {
      EXPECT_FAILS(Run(InMemory(whole.substr(0, size))), "cut short", "fetch it again");
    }
  }
}

TEST_F(PackedLoading, AnUnknownVersionIsNamed) {
  Must(Pack(packed));
  std::string later = Contents(packed);
  later[offsetof(PackedHeader, version)] = 3;
  EXPECT_FAILS(ModelFile::Open(InMemory(later)), "format version 3", "versions 1 and 2");
}

// Users' files are like these, and may be their only copy. Never make them again.
TEST_F(PackedLoading, ReleasedFilesOfEachLayoutStillGiveTheirSource) {
  for (const char* name : {"version2_avx2.tare", "version2_neon_dot.tare", "version2_neon_i8mm.pte"}) {
    const std::string path = Concat(TARE_TESTS_DIR "/packed/", name);
    const auto model = Must(ModelFile::Open(path));
    EXPECT_GE(model->packed()->table().files[0].holes.size(), 3) << name;
    Must(VerifyModel(*model, nullptr));  // Each constant reads back to the digest that its source file has for it.
    EXPECT_EQ(Run(path).outputs, Must(Run(InMemory(Unpacked(path)))).outputs) << name;
  }
}

}  // namespace
}  // namespace tare::test
