// Runs cases in ExecuTorch's runtime, with any library as its XNNPACK backend.

#include <CLI/CLI.hpp>
#include <cstdio>

#include "runtime/ports.h"
#include "tools/cases/harness.h"
#include "tools/cli/report.h"
#include "tools/executorch/host.h"
#include "tools/measure/measure.h"
#include "tools/process/streams.h"
#include "tools/tensors/files.h"

namespace tare::tools {
namespace {

CacheStats StatsSince(const BackendLibrary& backend, const tare_executorch_stats& before) {
  const tare_executorch_stats now = backend.stats().value_or(tare_executorch_stats{});
  return {.hits = now.hits - before.hits,
          .misses = now.misses - before.misses,
          .mapped_bytes = now.mapped_bytes - before.mapped_bytes,
          .heap_bytes = now.heap_bytes - before.heap_bytes,
          .source_bytes_read = now.source_bytes_read - before.source_bytes_read,
          .named_bytes_read = now.named_bytes_read - before.named_bytes_read,
          .source_bytes_held = now.source_bytes_held - before.source_bytes_held,
          .fallback_reason = now.fallback_reason};
}

Status Test(const BackendLibrary& backend, const std::vector<std::string>& paths, const HostedOptions& options,
            bool packed) {
  TARE_ASSIGN(const std::vector<std::filesystem::path> folders, FindCases(paths));
  TARE_ASSIGN(const ScratchFolder scratch, ScratchFolder::Make());
  const Host host = [&](const Case& test, EngineChoice engine, const std::string& cache_path) -> Result<Trial> {
    const tare_executorch_stats before = backend.stats().value_or(tare_executorch_stats{});
    HostedModel model(backend, test.model, test.data, {cache_path, std::string(ToString(engine)), options.mapped});
    Trial trial;
    for (const Case::Run& run : test.runs) {
      TARE_ASSIGN(trial.outputs.emplace_back(), model.Run(run));
    }
    trial.stats = StatsSince(backend, before);
    return trial;
  };
  const HarnessOptions harness{
      .cache_path = options.cache_path.empty() ? scratch / "weights.cache" : options.cache_path,
      .packed_path = packed ? scratch / "packed.pte" : ""};
  const Tally tally = RunCases(folders, host, harness, [](const std::string& line) { PrintLine(line); });
  PrintLine(tally);
  return tally.Outcome();
}

struct LaunchOptions {
  bool first_run_only = false;
  bool check_outputs = true;
  std::vector<size_t> timed_runs;
  double repeat_ms = 200;
};

// Loads a case and makes its runs, checking those that list outputs. Then repeats the ones to be timed.
Status Launch(const BackendLibrary& backend, const std::string& folder, const HostedOptions& options,
              const LaunchOptions& what) {
  TARE_ASSIGN(Case test, ReadCase(folder));
  if (what.first_run_only) test.runs.resize(1);
  std::vector<std::vector<Array>> inputs;
  for (const Case::Run& run : test.runs) {
    TARE_ASSIGN(inputs.emplace_back(), ReadHostedInputs(run));
  }
  const MemoryUse before = MemoryUse::Now();
  const Stopwatch launch;
  HostedModel model(backend, test.model, test.data, options);
  TARE_TRY(model.Load(test.runs[0].method));
  Json report = {{"load_ms", launch.ms()}};
  report["anonymous_bytes_after_load"] = static_cast<int64_t>(MemoryUse::Now().anonymous - before.anonymous);

  for (size_t i = 0; i < test.runs.size(); ++i) {
    const Case::Run& run = test.runs[i];
    TARE_TRY(model.Load(run.method));
    TARE_ASSIGN(const auto values, model.Execute(run.method, inputs[i], run.inputs));
    if (i == 0) report["first_output_ms"] = launch.ms();
    if (i == 0) report["peak_bytes"] = MemoryUse::Now().peak;
    if (run.outputs.empty()) continue;
    std::vector<Array> outputs;
    for (const auto& value : values) {
      TARE_ASSIGN(outputs.emplace_back(), ToArray(value));
    }
    TARE_ASSIGN(const std::vector<Array> expected, ReadArrays(run.outputs));
    if (what.check_outputs) TARE_TRY(CompareOutputs(outputs, expected, test.tolerance).In("run ", i));
    for (size_t j = 0; j < std::min(outputs.size(), expected.size()); ++j) {
      TARE_ASSIGN(const double distance, RelativeDistance(outputs[j], expected[j]).In("run ", i));
      report["distance"] = std::max(distance, report.value("distance", 0.0));
    }
  }
  TARE_TRY(HostedModel::SaveCaches());

  for (size_t i : what.timed_runs) {
    if (i >= test.runs.size()) return BadArgument("the case has no run ", i);
    std::vector<double> times;
    for (const Stopwatch all; times.size() < 3 || all.ms() < what.repeat_ms;) {
      const Stopwatch one;
      TARE_TRY(model.Execute(test.runs[i].method, inputs[i], test.runs[i].inputs).status());
      times.push_back(one.ms());
    }
    std::ranges::sort(times);
    report["run_ms"].push_back(times[times.size() / 2]);
  }
  if (backend.stats()) report["cache"] = ToJson(ToPublic(StatsSince(backend, {})));
  PrintJson(report);
  return {};
}

int Main(int argc, char** argv) {
  if (!OccupyClosedStreams().ok()) return 1;
  CLI::App app("Runs cases in ExecuTorch's runtime.", "tare-executorch");
  app.require_subcommand(1)->fallthrough();
  std::string library = TARE_BACKEND_LIBRARY;
  HostedOptions options;
  size_t threads = 0;
  app.add_option("--backend", library, "The library that registers XnnpackBackend; Tare's by default");
  app.add_option("--cache", options.cache_path, "The weight cache file");
  app.add_option("--threads", threads, "The size of ExecuTorch's thread pool");
  app.add_flag("--mmap", options.mapped, "Map the model instead of reading it");

  std::vector<std::string> paths;
  CLI::App& test = *app.add_subcommand("test", "Check cases on each engine, with the cache off, cold and warm");
  test.add_option("cases", paths, "Case folders, or folders of them")->required();
  bool packed = false;
  test.add_flag("--packed", packed, "Pack each case as a .pte, and compare it with its source in Tare alone");

  LaunchOptions what;
  CLI::App& launch = *app.add_subcommand("launch", "Load and check one case, and print times and memory as JSON");
  launch.add_option("case", paths, "The case folder")->required()->expected(1);
  launch.add_option("--engine", options.engine, "Tare's engine")->check(CLI::IsMember({"auto", "xnnpack", "native"}));
  launch.add_flag("--skip-checksums,--no-verify", options.skip_checksums, "Skip the checksums of cached weights");
  launch.add_flag("--first-run-only", what.first_run_only, "Stop after the first output");
  launch.add_flag("!--no-check", what.check_outputs, "Report the outputs' distance from the case's, however large");
  launch.add_option("--time-run", what.timed_runs, "Also repeat this run, and report its median time");
  launch.add_option("--repeat-ms", what.repeat_ms, "How long to repeat it for");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }

  const Result<BackendLibrary> backend = BackendLibrary::Load(library);
  Status status = backend.status();
  if (status.ok() && threads != 0) SetHostThreads(threads);
  if (status.ok())
    status = test.parsed() ? Test(*backend, paths, options, packed) : Launch(*backend, paths[0], options, what);
  if (status.ok()) status = FlushStandardOutput();
  if (!status.ok()) std::fprintf(stderr, "tare-executorch: %s\n", status.message().c_str());
  return status.ok() ? 0 : 1;
}

}  // namespace
}  // namespace tare::tools

int main(int argc, char** argv) {
  try {
    return tare::tools::Main(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tare-executorch: %s\n", error.what());
    return 1;
  }
}
