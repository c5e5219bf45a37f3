// Each launch is a process of its own, and the engines take turns so that both meet the same heat and noise.

#include <map>

#include "backend/engines/native/engine.h"
#include "runtime/threads.h"
#include "tools/cli/bench_inputs.h"
#include "tools/cli/loader.h"
#include "tools/cli/profile.h"
#include "tools/cli/report.h"
#include "tools/cli/scratch_cache.h"
#include "tools/measure/child.h"
#include "tools/measure/measure.h"

namespace tare::tools {
namespace {

constexpr std::array<std::string_view, 3> kLaunchKinds = {"cold", "warm", "evicted"};

// An executable with its buffers, so that a run is timed alone.
class PreparedRun {
 public:
  Status Prepare(Executable& executable, const std::vector<Array>& inputs) {
    executable_ = &executable;
    std::vector<Shape> shapes;
    for (const Array& input : inputs) {
      shapes.push_back(input.shape);
      inputs_.push_back(input.bytes.data());
    }
    TARE_TRY(executable.Reshape(shapes));
    for (const Port& port : executable.graph().outputs) {
      outputs_.push_back(buffers_.emplace_back(executable.byte_size(port)).data());
    }
    return {};
  }

  Status Run() { return executable_->Run(inputs_, outputs_); }

 private:
  Executable* executable_ = nullptr;
  std::vector<std::vector<std::byte>> buffers_;
  std::vector<const void*> inputs_;
  std::vector<void*> outputs_;
};

// One launch, followed by `runs` timed runs.
Result<std::string> MeasureLaunch(const ModelFlags& model, const LoadFlags& load, const std::vector<Array>& inputs,
                                  size_t runs) {
  const Stopwatch launch;
  TARE_ASSIGN(Loader loader, Loader::Open(model, load));
  TARE_ASSIGN(const std::unique_ptr<Executable> executable, loader.Load(model.method));
  if (!loader.stats().fallback_reason.empty()) return IoError("weight cache: ", loader.stats().fallback_reason);
  PreparedRun run;
  TARE_TRY(run.Prepare(*executable, inputs));
  TARE_TRY(run.Run());
  const double first_output_ms = launch.ms();
  const MemoryUse memory = MemoryUse::Now();

  std::vector<double> times;
  while (times.size() < runs) {
    const Stopwatch stopwatch;
    TARE_TRY(run.Run());
    times.push_back(stopwatch.ms());
  }
  return Json{{"figures",
               {{"load_ms", loader.load_ms()},
                {"first_output_ms", first_output_ms},
                {"anonymous_bytes", memory.anonymous},
                {"file_bytes", memory.file_backed},
                {"peak_bytes", memory.peak},
                {"misses", loader.stats().misses}}},
              {"cache", ToJson(loader.stats())},
              {"runs", times}}
      .dump();
}

struct EngineSamples {
  std::map<std::string_view, std::vector<Json>> launches;  // by kind
  std::vector<double> run_ms;
  Json warm_cache;
};

Status Sample(const ModelFlags& model, const LoadFlags& load, const std::vector<Array>& inputs, size_t runs,
              EngineSamples& samples) {
  std::error_code ignored;
  std::filesystem::remove(load.cache_path, ignored);
  for (std::string_view kind : kLaunchKinds) {
    if (kind == "evicted") {
      // A packed model may have made no cache.
      if (std::filesystem::exists(load.cache_path, ignored)) TARE_TRY(EvictFromPageCache(load.cache_path));
      TARE_TRY(EvictFromPageCache(model.path));
      for (const std::string& path : model.data) TARE_TRY(EvictFromPageCache(path));
    }
    TARE_ASSIGN(const std::string text,
                InChildProcess([&] { return MeasureLaunch(model, load, inputs, kind == "warm" ? runs : 0); }));
    const Json measured = Json::parse(text);
    samples.launches[kind].push_back(measured["figures"]);
    if (kind == "warm") samples.warm_cache = measured["cache"];
    for (double ms : measured["runs"]) samples.run_ms.push_back(ms);
  }
  return {};
}

Json Summarize(EngineSamples& samples) {
  Json summary;
  for (std::string_view kind : kLaunchKinds) {
    std::vector<Json>& launches = samples.launches[kind];
    std::ranges::sort(launches, {}, [](const Json& launch) { return launch["first_output_ms"].get<double>(); });
    summary[std::string(kind)] = launches[launches.size() / 2];
  }
  for (int percent : {50, 90, 99})
    summary["run_ms"][Concat("p", percent)] = Percentile(samples.run_ms, percent / 100.0);
  return summary;
}

void PrintTable(const Json& report) {
  PrintLine("cpu      ", report["cpu"].get<std::string>(), "; ", report["threads"].get<size_t>(), " thread(s)");
  PrintLine("kernels  ", report["kernels"].get<std::string>(), " on the native engine");
  PrintLine("inputs   ", DescribeInputs(report), "\n");
  const auto row = [&](const std::string& label, const std::function<std::string(const std::string&)>& cell) {
    std::printf("%-26s", label.c_str());
    for (const auto& engine : report["engines"].items()) std::printf("%12s", cell(engine.key()).c_str());
    std::puts("");
  };
  const auto figure = [&](const std::string& label, const std::string& group, const std::string& name) {
    row(label, [&](const std::string& engine) {
      const Json& number = report["engines"][engine][group][name];
      return name.ends_with("_bytes") ? FormatBytes(number) : FormatMs(number);
    });
  };
  row("", [](const std::string& engine) { return engine; });
  for (std::string_view kind : kLaunchKinds) {
    const std::string group(kind);
    figure(group + ", load", group, "load_ms");
    figure(group + ", first output", group, "first_output_ms");
  }
  for (const char* percentile : {"p50", "p90", "p99"}) figure(Concat("run, ", percentile), "run_ms", percentile);
  figure("cold, peak memory", "cold", "peak_bytes");
  figure("warm, anonymous memory", "warm", "anonymous_bytes");
  figure("warm, file-backed memory", "warm", "file_bytes");
}

bool HasTokenizer(const ModelFlags& model) {
  const Result<std::unique_ptr<ModelFile>> file = ModelFile::Open(model.path, model.data);
  return file.ok() && (*file)->Metadata("tokenizer").ok();
}

}  // namespace

Status Bench(const ModelFlags& model, const LoadFlags& load, const BenchFlags& flags) {
  if (flags.prefill || flags.decode || model.tokenizer || (flags.inputs.empty() && HasTokenizer(model))) {
    return BenchLanguageModel(model, load, flags);
  }
  if (flags.profile) return ProfileModel(model, load, flags);
  const size_t all_runs = flags.runs.value_or(kDefaultRuns);
  Json report = {{"model", model.path},
                 {"cpu", CpuName()},
                 {"threads", load.threads != 0 ? load.threads : DefaultThreadCount()},
                 {"kernels", NativeEngine::ForHost().kernels().name},
                 {"checksums", !load.no_verify}};
  TARE_ASSIGN(const BenchInputs inputs, ChooseInputs(model, flags, report));
  // Cold launches need a cache of their own. It goes beside a named one, to be on the same disk.
  const bool beside_cache = flags.cache_folder.empty() && !load.cache_path.empty();
  TARE_ASSIGN(const std::unique_ptr<ScratchCache> scratch,
              ScratchCache::Make(beside_cache ? std::filesystem::absolute(load.cache_path).parent_path().string()
                                              : flags.cache_folder));

  std::map<EngineChoice, EngineSamples> samples = {{EngineChoice::kXnnpack, {}}, {EngineChoice::kNative, {}}};
  if (load.engine) samples = {{*load.engine, {}}};
  LoadFlags each = load;
  each.cache_path = scratch->path();
  for (size_t launch = 0; launch < flags.launches; ++launch) {
    const size_t runs = all_runs / flags.launches + (launch < all_runs % flags.launches ? 1 : 0);
    for (auto& [engine, taken] : samples) {
      each.engine = engine;
      TARE_TRY(Sample(model, each, inputs.arrays, runs, taken).In("engine ", engine));
    }
  }
  for (auto& [engine, taken] : samples) report["engines"][std::string(ToString(engine))] = Summarize(taken);
  // As from every command that loads a model: here of the last engine's warm launch.
  const auto& [last_engine, last_samples] = *samples.rbegin();
  report["load_ms"] = report["engines"][std::string(ToString(last_engine))]["warm"]["load_ms"];
  report["cache"] = last_samples.warm_cache;
  load.json ? PrintJson(report) : PrintTable(report);
  return {};
}

}  // namespace tare::tools
