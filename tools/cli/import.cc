#include "tools/import/import.h"

#include <unistd.h>

#include <filesystem>

#include "runtime/threads.h"
#include "tools/cli/commands.h"
#include "tools/cli/report.h"
#include "tools/measure/measure.h"

namespace tare::tools {
namespace {

// Each holds a slice in memory, and more would only wait for the disk.
constexpr size_t kMostImportThreads = 8;

// A terminal gets one line that counts up, and a log gets a line for each quarter.
class ProgressLine {
 public:
  ~ProgressLine() {
    if (is_terminal_ && shown_ != 0) std::fputs("\r\033[K", stderr);
  }

  void Show(uint64_t done, uint64_t total) {
    const uint64_t step = is_terminal_ ? 1 : 25;
    const uint64_t percent = 100 * done / total / step * step;
    if (std::exchange(shown_, percent) == percent) return;
    std::fputs(Concat("importing ", percent, "% of ", FormatBytes(total), is_terminal_ ? "\r" : "\n").c_str(), stderr);
  }

 private:
  bool is_terminal_ = isatty(STDERR_FILENO) != 0;
  uint64_t shown_ = 0;
};

Result<ImportReport> ImportWithProgress(const ImportFlags& flags, size_t threads) {
  TARE_ASSIGN(const ThreadPool pool,
              StartThreads(threads != 0 ? threads : std::min(DefaultThreadCount(), kMostImportThreads)));
  ProgressLine line;
  return ImportModel(flags.source, flags.output,
                     {flags.weights, pool.get(), std::bind_front(&ProgressLine::Show, &line)});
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
