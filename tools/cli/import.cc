#include "tare/import.hpp"
#include "tools/cli/app.h"
#include "tools/cli/write_progress.h"

namespace tare::tools {
namespace {

Result<ImportReport> ImportWithProgress(const ImportFlags& flags, const LoadFlags& load) {
  TARE_ASSIGN(Context context, OpenContextWithoutCache(load));
  WriteProgress progress("importing", /*shows_size=*/true);
  return Checked(ImportModel(context, flags.source, flags.output,
                             {.weights = flags.weights.c_str(),
                              .target = flags.target.c_str(),
                              .unpacked = flags.unpacked,
                              .progress = WriteProgress::Callback,
                              .progress_user = &progress}));
}

void PrintConversion(const tare_conversion& done) {
  std::printf("%-16s %zu tensors, ", Concat(done.from, " -> ", tare_type_name(done.to)).c_str(), done.tensors);
  if (done.relative_error == 0) {
    std::puts("no error added");
  } else {
    std::printf("%.2f%% error added (RMS); at most %.2f%%, in %s\n", 100 * done.relative_error, 100 * done.worst_error,
                done.worst_tensor);
  }
}

}  // namespace

Status Import(const ImportFlags& flags, const LoadFlags& load) {
  const Stopwatch stopwatch;
  TARE_ASSIGN(const ImportReport report, ImportWithProgress(flags, load));
  if (!report.has_tokenizer()) Warn(flags.source, " has no tokenizer, so the model takes token ids and no text");
  if (!load.json) {
    std::ranges::for_each(report.conversions(), PrintConversion);
    PrintLine("wrote ", flags.output, ": ", FormatBytes(report.file_bytes()), " in ", FormatMs(stopwatch.ms()));
    return {};
  }
  Json conversions = Json::array();
  for (const tare_conversion& done : report.conversions()) {
    conversions.push_back({{"from", done.from},
                           {"to", tare_type_name(done.to)},
                           {"tensors", done.tensors},
                           {"values", done.values},
                           {"relative_error", done.relative_error},
                           {"worst_error", done.worst_error},
                           {"worst_tensor", done.worst_tensor}});
  }
  PrintJson({{"output", flags.output},
             {"bytes", report.file_bytes()},
             {"conversions", conversions},
             {"import_ms", stopwatch.ms()},
             {"peak_bytes", MemoryUse::Now().peak}});
  return {};
}

}  // namespace tare::tools
