#include "tools/import/import.h"

#include <filesystem>

#include "backend/packed/pack.h"
#include "runtime/threads.h"
#include "tools/cli/commands.h"
#include "tools/cli/progress_line.h"
#include "tools/measure/measure.h"

namespace tare::tools {
namespace {

// Each holds a slice in memory, and more would only wait for the disk.
constexpr size_t kMostImportThreads = 8;

Result<ImportReport> ImportWithProgress(const ImportFlags& flags, size_t threads) {
  TARE_ASSIGN(const ThreadPool pool,
              StartThreads(threads != 0 ? threads : std::min(DefaultThreadCount(), kMostImportThreads)));
  TARE_ASSIGN(const kernels::Target* target, ParseTarget(flags.target));
  ProgressLine line("importing");
  const auto show = [&](uint64_t done, uint64_t total) { line.Show(done, total, " of " + FormatBytes(total)); };
  return ImportModel(flags.source, flags.output, {flags.weights, pool.get(), show, !flags.unpacked, target});
}

}  // namespace

Status Import(const ImportFlags& flags, const LoadFlags& load) {
  const Stopwatch stopwatch;
  TARE_ASSIGN(const ImportReport report, ImportWithProgress(flags, load.threads));
  if (!report.has_tokenizer) {
    std::fprintf(stderr, "tare: warning: %s has no tokenizer, so the model takes token ids and no text\n",
                 flags.source.c_str());
  }
  const uint64_t bytes = std::filesystem::file_size(flags.output);
  Json conversions = Json::array();
  for (const auto& [kinds, done] : report.conversions) {
    const double error = done.distortion.relative();
    conversions.push_back({{"from", kinds.first},
                           {"to", ToString(kinds.second)},
                           {"tensors", done.tensors},
                           {"values", done.values},
                           {"relative_error", error},
                           {"worst_error", done.worst_error},
                           {"worst_tensor", done.worst_tensor}});
    if (load.json) continue;
    std::printf("%-16s %zu tensors, ", Concat(kinds.first, " -> ", kinds.second).c_str(), done.tensors);
    if (error == 0) {
      std::puts("no error added");
    } else {
      std::printf("%.2f%% error added (RMS); at most %.2f%%, in %s\n", 100 * error, 100 * done.worst_error,
                  done.worst_tensor.c_str());
    }
  }
  if (load.json) {
    PrintJson({{"output", flags.output},
               {"bytes", bytes},
               {"conversions", conversions},
               {"import_ms", stopwatch.ms()},
               {"peak_bytes", MemoryUse::Now().peak}});
  } else {
    PrintLine("wrote ", flags.output, ": ", FormatBytes(bytes), " in ", FormatMs(stopwatch.ms()));
  }
  return {};
}

}  // namespace tare::tools
