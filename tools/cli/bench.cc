// Each launch is a process of its own, and the engines take turns so that both meet the same heat and noise.

#include <map>

#include "tools/cli/bench_inputs.h"
#include "tools/cli/profile.h"
#include "tools/cli/report.h"
#include "tools/cli/scratch_cache.h"
#include "tools/measure/child.h"
#include "tools/measure/measure.h"

namespace tare::tools {
namespace {

constexpr std::array<std::string_view, 3> kLaunchKinds = {"cold", "warm", "evicted"};
constexpr std::array kEngineNames = {"auto", "xnnpack", "native"};  // by tare_engine
constexpr size_t kDefaultLaunches = 5;

// One launch, followed by `runs` timed runs.
Result<std::string> MeasureLaunch(const ModelFlags& model, const LoadFlags& load, const std::vector<Array>& inputs,
                                  size_t runs) {
  TARE_ASSIGN(App app, App::Open(model, load));
  TARE_ASSIGN(Session session, app.OpenSession());
  const LoadReport loaded(app, session.get());
  if (const char* reason = loaded.stats().fallback_reason) return IoError("weight cache: ", reason);
  TARE_ASSIGN(BoundRun run, BoundRun::Bind(session, inputs));
  TARE_TRY(run.Run());
  const double first_output_ms = app.since_start.ms();
  const MemoryUse memory = MemoryUse::Now();

  std::vector<double> times;
  while (times.size() < runs) {
    const Stopwatch stopwatch;
    TARE_TRY(run.Run());
    times.push_back(stopwatch.ms());
  }
  TARE_ASSIGN(const tare_graph_info graph, Checked(session.DescribeGraph()));
  return Json{{"figures",
               {{"load_ms", loaded.load_ms()},
                {"first_output_ms", first_output_ms},
                {"anonymous_bytes", memory.anonymous},
                {"file_bytes", memory.file_backed},
                {"peak_bytes", memory.peak},
                {"misses", loaded.stats().misses}}},
              {"cache", ToJson(loaded.stats())},
              {"threads", loaded.threads()},
              {"kernels", graph.native_kernels},
              {"runs", times}}
      .dump();
}

struct EngineSamples {
  std::map<std::string_view, std::vector<Json>> launches;  // by kind
  std::vector<double> run_ms;
  Json warm;  // the latest such launch
};

Status Sample(const ModelFlags& model, const LoadFlags& load, const std::vector<Array>& inputs, size_t runs,
              EngineSamples& samples) {
  const std::string cache = load.named_cache();
  std::error_code ignored;
  std::filesystem::remove(cache, ignored);
  for (std::string_view kind : kLaunchKinds) {
    if (kind == "evicted") {
      // A packed model may have made no cache.
      if (std::filesystem::exists(cache, ignored)) TARE_TRY(EvictFromPageCache(cache));
      TARE_TRY(EvictFromPageCache(model.path));
      for (const std::string& path : model.data) TARE_TRY(EvictFromPageCache(path));
    }
    TARE_ASSIGN(const std::string text,
                InChildProcess([&] { return MeasureLaunch(model, load, inputs, kind == "warm" ? runs : 0); }));
    const Json measured = Json::parse(text);
    samples.launches[kind].push_back(measured["figures"]);
    if (kind == "warm") samples.warm = measured;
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
  const Result<Model> file = OpenModel(model);
  return file.ok() && file->Describe()->has_tokenizer;
}

}  // namespace

Status Bench(const ModelFlags& model, const LoadFlags& load, const BenchFlags& flags) {
  if (flags.prefill || flags.decode || model.tokenizer || (flags.inputs.empty() && HasTokenizer(model))) {
    return BenchLanguageModel(model, load, flags);
  }
  if (flags.profile) return ProfileModel(model, load, flags);
  Json report = {{"model", model.path}, {"cpu", CpuName()}, {"checksums", !load.options.context.skip_checksums}};
  TARE_ASSIGN(const std::vector<Array> inputs, ChooseInputs(model, flags, report));
  if (load.no_cache && !flags.cache_folder.empty()) Warn("--cache-dir does nothing without a cache");
  // Cold launches need a cache of their own. It goes beside a named one, to be on the same disk.
  const bool beside_cache = flags.cache_folder.empty() && load.given.contains("cache");
  TARE_ASSIGN(const std::unique_ptr<ScratchCache> scratch,
              ScratchCache::Make(beside_cache ? std::filesystem::absolute(load.named_cache()).parent_path().string()
                                              : flags.cache_folder));
  LoadFlags each = load;
  each.options.context.cache = tare_path((each.given["cache"] = scratch->path()).c_str());

  std::map<tare_engine, EngineSamples> samples = {{TARE_ENGINE_XNNPACK, {}}, {TARE_ENGINE_NATIVE, {}}};
  if (load.names_engine()) samples = {{load.options.session.engine, {}}};
  const size_t launches = flags.launches.value_or(kDefaultLaunches), all_runs = flags.runs.value_or(kDefaultRuns);
  for (size_t launch = 0; launch < launches; ++launch) {
    const size_t runs = all_runs / launches + (launch < all_runs % launches ? 1 : 0);
    for (auto& [engine, taken] : samples) {
      each.options.session.engine = engine;
      TARE_TRY(Sample(model, each, inputs, runs, taken).In("engine ", kEngineNames[engine]));
    }
  }
  for (auto& [engine, taken] : samples) report["engines"][kEngineNames[engine]] = Summarize(taken);
  // As from every command that loads a model: here of the last engine's warm launch.
  const auto& [last_engine, last_samples] = *samples.rbegin();
  report["load_ms"] = report["engines"][kEngineNames[last_engine]]["warm"]["load_ms"];
  for (const char* key : {"threads", "kernels", "cache"}) report[key] = last_samples.warm[key];
  load.json ? PrintJson(report) : PrintTable(report);
  return {};
}

}  // namespace tare::tools
