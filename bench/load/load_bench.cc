// Times launches and cache files at two sizes a factor of ten apart, and checks each answer.

#include <benchmark/benchmark.h>

#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <map>

#include "backend/compiler/compile.h"
#include "backend/formats/tare_file.h"
#include "runtime/threads.h"
#include "tests/support/transformers.h"
#include "tools/cases/run_arrays.h"
#include "tools/measure/measure.h"
#include "tools/tensors/files.h"

namespace tare {
namespace {

constexpr size_t kWidth = 2048;
constexpr double kMib = 1 << 20;

bool any_wrong = false;

void Check(benchmark::State& state, const Status& status) {
  if (status.ok()) return;
  any_wrong = true;
  state.SkipWithError(status.message().c_str());
}

// In the working folder, since a temporary one may be in memory.
std::string ScratchPath(std::string_view name) {
  static const Result<tools::ScratchFolder> kFolder = tools::ScratchFolder::Make(".");
  return kFolder.ok() ? *kFolder / name : "";
}

// A .tare file of qb4 layers that all read one row, with the outputs that float64 arithmetic gives.
struct Model {
  std::string path;
  tools::Array input;
  std::vector<std::vector<double>> expected;
};

Result<Model> WriteModel(size_t layers) {
  test::Random random;
  Model model{ScratchPath(Concat(layers, ".tare")), test::RandomArray(random, {1, kWidth})};
  const std::vector<double> row = test::Requantize(test::Numbers(model.input));
  GraphBuilder builder;
  const ValueId input = builder.Input(DataType::kFp32, model.input.shape);
  for (size_t i = 0; i < layers; ++i) {
    const auto layer = test::Layer::Make(random, DataType::kQbint4, kWidth, kWidth);
    builder.Output(layer.AddTo(builder, Concat("layer", i), input));
    model.expected.push_back(layer.Apply(row));
  }
  TARE_ASSIGN(Graph graph, std::move(builder).Build());
  TARE_TRY(WriteTareFile(model.path, {{"forward", std::move(graph)}}));
  return model;
}

Status Compare(const Model& model, const std::vector<tools::Array>& outputs) {
  for (size_t layer = 0; layer < outputs.size(); ++layer) {
    double error = 0;
    double size = 0;
    for (size_t i = 0; i < kWidth; ++i) {
      error += std::pow(outputs[layer].at(i) - model.expected[layer][i], 2);
      size += std::pow(model.expected[layer][i], 2);
    }
    if (!(error <= 1e-8 * size)) return BadModel("layer ", layer, " gives a wrong answer");
  }
  return {};
}

// From opening the files to the first output. Closing, and with it the sync, is not timed.
Status LaunchOnce(benchmark::State& state, const Model& model, EngineChoice engine, pthreadpool_t pool, bool timed) {
  const uint64_t memory_before = tools::MemoryUse::Now().anonymous;
  const tools::Stopwatch stopwatch;
  WeightCache cache(ScratchPath("launch.cache"));
  TARE_ASSIGN(const auto file, ModelFile::Open(model.path));
  TARE_ASSIGN(Graph graph, file->ReadMethod());
  TARE_ASSIGN(const auto executable, Compile(std::move(graph), {PickEngine(engine), &cache, pool}));
  TARE_ASSIGN(const auto outputs, tools::RunArrays(*executable, {model.input}));
  const double seconds = stopwatch.ms() / 1e3;
  if (!timed) return {};

  const CacheStats& stats = executable->audit().stats;
  state.SetIterationTime(seconds);
  state.counters["packed_MiB"] = stats.mapped_bytes / kMib;
  state.counters["GB/s"] = 1e-9 * stats.mapped_bytes / seconds;
  state.counters["peak_source_MiB"] = stats.peak_source_bytes / kMib;
  state.counters["anonymous_MiB"] = static_cast<int64_t>(tools::MemoryUse::Now().anonymous - memory_before) / kMib;
  return Compare(model, outputs);
}

void Launch(benchmark::State& state, EngineChoice engine, bool warm) {
  static std::map<size_t, Result<Model>> models;
  const size_t layers = state.range(0);
  if (!models.contains(layers)) models.emplace(layers, WriteModel(layers));
  const Result<Model>& model = models.at(layers);
  if (!model.ok()) return Check(state, model.status());

  const ThreadPool pool = MakeThreadPool(DefaultThreadCount());
  if (warm) Check(state, LaunchOnce(state, *model, engine, pool.get(), /*timed=*/false));
  for ([[maybe_unused]] auto iteration : state) {
    if (!warm) std::filesystem::remove(ScratchPath("launch.cache"));
    Check(state, LaunchOnce(state, *model, engine, pool.get(), /*timed=*/true));
  }
}

// A warm compile of a transformer that is spelled out in small operators, about a hundred to a layer.
void CompileTransformer(benchmark::State& state) {
  const Graph graph = test::SpelledOutTransformer(1, {.layers = static_cast<size_t>(state.range(0)), .most_tokens = 8});
  WeightCache cache;
  const auto cold = Compile(graph, {.cache = &cache});
  state.counters["nodes"] = static_cast<double>(graph.nodes.size());
  for ([[maybe_unused]] auto iteration : state) Check(state, Compile(graph, {.cache = &cache}).status());
}

// Entry i is keyed by, and holds, the number i.
Status Fill(const std::string& path, uint64_t entries) {
  std::filesystem::remove(path);
  WeightCache cache(path);
  for (uint64_t i = 0; i < entries; ++i) {
    TARE_ASSIGN(Block block, Block::CopyOf(BytesOf(i)));
    if (!cache.Store({DigestOf(BytesOf(i)), i}, std::move(block))->mapped)
      return IoError("entry ", i, " was not stored");
  }
  return cache.Commit();
}

void FillCache(benchmark::State& state) {
  for ([[maybe_unused]] auto iteration : state) Check(state, Fill(ScratchPath("entries.cache"), state.range(0)));
}

// What a small model pays for sharing a large cache.
void OpenCacheAndFind100(benchmark::State& state) {
  const uint64_t entries = state.range(0);
  Check(state, Fill(ScratchPath("entries.cache"), entries));
  for ([[maybe_unused]] auto iteration : state) {
    const uint64_t memory_before = tools::MemoryUse::Now().anonymous;
    WeightCache cache(ScratchPath("entries.cache"));
    for (uint64_t i = 0; i < entries; i += entries / 100) {
      const WeightCache::Entry entry = cache.Find(DigestOf(BytesOf(i)));
      if (entry == nullptr || !std::ranges::equal(entry->data.bytes, BytesOf(i))) Check(state, IoError("wrong entry"));
    }
    state.counters["anonymous_MiB"] = static_cast<int64_t>(tools::MemoryUse::Now().anonymous - memory_before) / kMib;
  }
}

void Register() {
  benchmark::RegisterBenchmark("compile", CompileTransformer)
      ->ArgsProduct({{36, 360}})
      ->ArgName("layers")
      ->Iterations(5)
      ->Unit(benchmark::kMillisecond);
  for (EngineChoice engine : {EngineChoice::kNative, EngineChoice::kXnnpack}) {
    for (bool warm : {false, true}) {
      benchmark::RegisterBenchmark(Concat("launch/", engine, warm ? "/warm" : "/cold").c_str(), Launch, engine, warm)
          ->ArgsProduct({{20, 200}})
          ->ArgName("layers")
          ->UseManualTime()
          ->Iterations(3)
          ->Unit(benchmark::kMillisecond);
    }
  }
  for (auto* run : {benchmark::RegisterBenchmark("cache/fill", FillCache)->Iterations(1),
                    benchmark::RegisterBenchmark("cache/open_and_find_100", OpenCacheAndFind100)->Iterations(20)}) {
    run->ArgsProduct({{10'000, 100'000}})->ArgName("entries")->UseRealTime()->Unit(benchmark::kMillisecond);
  }
}

}  // namespace
}  // namespace tare

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  tare::Register();
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  return tare::any_wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
