#include "tools/cases/harness.h"

#include <map>

#include "backend/formats/model_file.h"
#include "backend/packed/pack.h"
#include "backend/packed/packed_file.h"
#include "backend/packed/verify.h"
#include "tools/cases/poison.h"
#include "tools/cases/run_arrays.h"

namespace tare::tools {
namespace {

Status CheckTrial(const Case& test, const Trial& trial) {
  for (size_t i = 0; i < test.runs.size(); ++i) {
    TARE_ASSIGN(const std::vector<Array> expected, ReadArrays(test.runs[i].outputs));
    TARE_TRY(CompareOutputs(trial.outputs[i], expected, test.tolerance).In("run ", i));
  }
  return {};
}

Status CheckWarm(const CacheStats& stats) {
  if (stats.misses == 0 && stats.named_bytes_read == 0 && stats.source_bytes_held == 0 && stats.heap_bytes == 0)
    return {};
  return CacheBypassed(stats.misses, " misses, ", stats.named_bytes_read, " named bytes read, ",
                       stats.source_bytes_held, " source bytes held, ", stats.heap_bytes, " bytes in memory. ",
                       stats.fallback_reason);
}

// What it is to agree with is Tare by itself: a host would run the source's operators with its own kernels.
Status TryPacked(const Case& test, const Host& host, EngineChoice engine, const HarnessOptions& options) {
  TARE_ASSIGN(const Trial source, StandaloneHost(nullptr)(test, engine, ""));
  TARE_ASSIGN(std::unique_ptr<ModelFile> model, ModelFile::Open(test.model, test.data));
  TARE_TRY(PackModel(*model, options.packed_path, {options.target, engine}, {}));
  TARE_ASSIGN(model, ModelFile::Open(options.packed_path));
  TARE_TRY(VerifyModel(*model, nullptr));
  Case packed = test;
  packed.model = options.packed_path;
  packed.data.clear();
  TARE_ASSIGN(const Trial trial, host(packed, engine, ""));
  TARE_TRY(CheckTrial(test, trial));
  if (trial.outputs != source.outputs) return BadModel("the outputs differ from those of the source");
  const bool is_complete = options.target == nullptr && model->packed()->table().device_bytes == 0;
  return is_complete ? CheckWarm(trial.stats) : Status();
}

Status TryOnEngine(const Case& test, const Host& host, EngineChoice engine, const HarnessOptions& options,
                   Tally& tally) {
  const std::string& cache_path = options.cache_path;
  if (!options.packed_path.empty()) return TryPacked(test, host, engine, options).In("packed");
  TARE_ASSIGN(const Trial off, host(test, engine, "").In("cache off"));
  TARE_TRY(CheckTrial(test, off).In("cache off"));
  if (cache_path.empty()) return {};
  for (const std::string_view phase : {"cold", "warm"}) {
    TARE_ASSIGN(const Trial trial, host(test, engine, cache_path).In(phase));
    if (trial.outputs != off.outputs) return BadModel(phase, ": the outputs differ from those with the cache off");
    if (phase == "cold") continue;
    tally.stats += trial.stats;
    TARE_TRY(CheckWarm(trial.stats).In(phase));
  }
  return {};
}

}  // namespace

Host StandaloneHost(pthreadpool_t pool) {
  return [pool](const Case& test, EngineChoice engine, const std::string& cache_path) -> Result<Trial> {
    TARE_ASSIGN(const std::unique_ptr<ModelFile> model, ModelFile::Open(test.model, test.data));
    const auto cache = cache_path.empty() ? std::make_unique<WeightCache>() : std::make_unique<WeightCache>(cache_path);
    Poisoner poisoner;
    std::map<std::string, std::unique_ptr<Executable>> methods;
    Trial trial;
    for (const Case::Run& run : test.runs) {
      std::unique_ptr<Executable>& method = methods[run.method];
      if (method == nullptr) {
        TARE_ASSIGN(Graph graph, model->ReadMethod(run.method));
        poisoner.Apply(graph);
        TARE_ASSIGN(method, Compile(std::move(graph), {PickEngine(engine), cache.get(), pool}));
        trial.stats += method->audit().stats;
      }
      TARE_ASSIGN(std::vector<Array> inputs, ReadArrays(run.inputs));
      TARE_ASSIGN(trial.outputs.emplace_back(), RunArrays(*method, std::move(inputs), Buffers::kGuarded));
    }
    return trial;
  };
}

std::string ToString(const Tally& tally) {
  return Concat(tally.passed, " passed, ", tally.failures.size(), " failed, ", tally.skips.size(), " skipped");
}

Status Tally::Outcome() const {
  if (!failures.empty()) return BadModel(failures.size(), " case(s) failed");
  return passed != 0 ? Status() : Unsupported("no case ran; 'tare-executorch test' runs those that need ExecuTorch");
}

Tally RunCases(std::span<const std::filesystem::path> folders, const Host& host, const HarnessOptions& options,
               const std::function<void(const std::string&)>& print) {
  Tally tally;
  for (const std::filesystem::path& folder : folders) {
    const Result<Case> test = ReadCase(folder);
    Status status = test.status();
    for (EngineChoice engine : options.engines) {
      if (status.ok()) status = TryOnEngine(*test, host, engine, options, tally).In(engine);
    }
    if (status.ok()) {
      ++tally.passed;
    } else if (status.code() == Code::kNeedsHost && !test->fully_delegated) {
      print("SKIP " + tally.skips.emplace_back(Concat(folder.string(), ": ", status.message())));
    } else {
      print("FAIL " + tally.failures.emplace_back(Concat(folder.string(), ": ", status.message())));
    }
  }
  return tally;
}

}  // namespace tare::tools
