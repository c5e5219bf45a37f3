// `tare test`, the one command that sees inside the library: it poisons sources and guards buffers.

#include "backend/base/cpu_probe.h"
#include "backend/packed/pack.h"
#include "runtime/ports.h"
#include "runtime/threads.h"
#include "tools/cases/harness.h"
#include "tools/cli/commands.h"
#include "tools/cli/report.h"
#include "tools/cli/scratch_cache.h"
#include "tools/measure/measure.h"

namespace tare::tools {

Status Test(const std::vector<std::string>& paths, const LoadFlags& load,
            const std::optional<std::string>& packed_for) {
  if (packed_for && (load.no_cache || load.given.contains("cache")))
    Warn("--cache and --no-cache do nothing with --packed, since a packed model is its own cache");
  TARE_TRY(ProbeCpu());
  TARE_ASSIGN(const std::vector<std::filesystem::path> folders, FindCases(paths));
  // Not the user's cache: a cold load should be cold.
  TARE_ASSIGN(const std::unique_ptr<ScratchCache> scratch, ScratchCache::Make());
  HarnessOptions options;
  if (!load.no_cache) options.cache_path = load.given.contains("cache") ? load.named_cache() : scratch->path();
  if (load.names_engine()) options.engines = {static_cast<EngineChoice>(load.options.session.engine)};
  if (packed_for) {
    options.packed_path = scratch->model_path();
    TARE_ASSIGN(options.target, ParseTarget(*packed_for));
  }

  const Stopwatch stopwatch;
  TARE_ASSIGN(const ThreadPool pool, StartThreads(load.options.context.threads));
  const Tally tally = RunCases(folders, StandaloneHost(pool.get()), options, [&](const std::string& line) {
    if (!load.json) PrintLine(line);
  });
  if (load.json) {
    PrintJson({{"passed", tally.passed},
               {"failed", tally.failures.size()},
               {"skipped", tally.skips.size()},
               {"failures", tally.failures},
               {"skips", tally.skips},
               {"load_ms", stopwatch.ms()},
               {"cache", ToJson(ToPublic(tally.stats))}});
  } else {
    PrintLine(tally);
  }
  return tally.Outcome();
}

}  // namespace tare::tools
