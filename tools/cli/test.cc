#include "backend/packed/pack.h"
#include "runtime/threads.h"
#include "tools/cases/harness.h"
#include "tools/cli/loader.h"
#include "tools/cli/report.h"
#include "tools/cli/scratch_cache.h"
#include "tools/measure/measure.h"

namespace tare::tools {

Status Test(const std::vector<std::string>& paths, const LoadFlags& load,
            const std::optional<std::string>& packed_for) {
  TARE_ASSIGN(const std::vector<std::filesystem::path> folders, FindCases(paths));
  // Not the user's cache: a cold load should be cold.
  TARE_ASSIGN(const std::unique_ptr<ScratchCache> scratch, ScratchCache::Make());
  HarnessOptions options;
  if (!load.no_cache) options.cache_path = load.cache_path.empty() ? scratch->path() : load.cache_path;
  if (load.engine) options.engines = {*load.engine};
  if (packed_for) {
    options.packed_path = scratch->model_path();
    TARE_ASSIGN(options.target, ParseTarget(*packed_for));
  }

  const Stopwatch stopwatch;
  TARE_ASSIGN(const ThreadPool pool, StartThreads(load.threads));
  const Tally tally = RunCases(folders, StandaloneHost(pool.get()), options, [&](const std::string& failure) {
    if (!load.json) PrintLine("FAIL ", failure);
  });
  if (load.json) {
    PrintJson({{"passed", tally.passed},
               {"failed", tally.failures.size()},
               {"skipped", tally.skipped},
               {"failures", tally.failures},
               {"load_ms", stopwatch.ms()},
               {"cache", ToJson(tally.stats)}});
  } else {
    PrintLine(tally);
  }
  return tally.failures.empty() ? Status() : BadModel(tally.failures.size(), " case(s) failed");
}

}  // namespace tare::tools
