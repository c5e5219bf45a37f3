// tare pack, unpack and verify.

#include "backend/packed/pack.h"

#include <filesystem>

#include "backend/packed/packed_file.h"
#include "backend/packed/verify.h"
#include "runtime/threads.h"
#include "tools/cli/commands.h"
#include "tools/cli/progress_line.h"
#include "tools/process/signal_cleanup.h"

namespace tare::tools {
namespace {

Status WriteWithProgress(const char* doing, const LoadFlags& load,
                         const std::function<Status(const WriteOptions&)>& write) {
  ProgressLine line(doing);
  GrowingSignalCleanup cleanup;
  const auto show = [&](uint64_t done, uint64_t total) {
    line.Show(done, total);
    return true;
  };
  return write({.threads = load.threads != 0 ? load.threads : DefaultThreadCount(),
                .progress = show,
                .on_partial_file = std::bind_front(&GrowingSignalCleanup::Add, &cleanup)});
}

// "model.ptd", "model.2.ptd" and so on.
std::string DataPathBeside(const std::string& model, size_t number) {
  return std::filesystem::path(model).replace_extension(number == 1 ? ".ptd" : Concat(".", number, ".ptd"));
}

}  // namespace

Status Pack(const ModelFlags& flags, const LoadFlags& load, const PackFlags& pack) {
  const Stopwatch stopwatch;
  PackOptions options{.engine = load.engine.value_or(EngineChoice::kAuto)};
  TARE_ASSIGN(options.target, ParseTarget(pack.target));
  TARE_ASSIGN(const auto model, ModelFile::Open(flags.path, flags.data));
  TARE_TRY(WriteWithProgress("packing", load, std::bind_front(PackModel, std::cref(*model), pack.output, options)));

  TARE_ASSIGN(const auto written, ModelFile::Open(pack.output));
  const uint64_t bytes = std::filesystem::file_size(pack.output);
  uint64_t source_bytes = 0;
  for (const ModelBytes& file : model->files()) source_bytes += file.size();
  if (load.json) {
    PrintJson({{"output", pack.output},
               {"bytes", bytes},
               {"source_bytes", source_bytes},
               {"packed", ToJson(written->packed()->table())},
               {"pack_ms", stopwatch.ms()},
               {"peak_bytes", MemoryUse::Now().peak}});
  } else {
    PrintLine("wrote ", pack.output, ": ", FormatBytes(bytes), ", from ", FormatBytes(source_bytes), ", in ",
              FormatMs(stopwatch.ms()), "\n", Describe(written->packed()->table()));
  }
  return {};
}

Status Unpack(const ModelFlags& flags, const LoadFlags& load, const PackFlags& pack) {
  TARE_ASSIGN(const auto model, ModelFile::Open(flags.path));
  std::vector<std::string> paths = {pack.output};
  paths.insert(paths.end(), flags.data.begin(), flags.data.end());
  while (flags.data.empty() && pack.output.ends_with(".pte") && paths.size() < model->files().size()) {
    paths.push_back(DataPathBeside(pack.output, paths.size()));
    std::error_code ignored;
    if (std::filesystem::exists(paths.back(), ignored)) {
      return BadArgument(paths.back(), " exists; name the data files to write with --data");
    }
  }
  TARE_TRY(WriteWithProgress("unpacking", load, std::bind_front(UnpackModel, std::cref(*model), paths)));
  if (load.json) {
    PrintJson({{"output", pack.output}, {"data", std::vector(paths.begin() + 1, paths.end())}});
  } else {
    for (const std::string& path : paths)
      PrintLine("wrote ", path, ": ", FormatBytes(std::filesystem::file_size(path)));
  }
  return {};
}

Status Verify(const ModelFlags& flags, const LoadFlags& load) {
  TARE_ASSIGN(const auto model, ModelFile::Open(flags.path, flags.data));
  TARE_ASSIGN(const ThreadPool pool, StartThreads(load.threads));
  TARE_TRY(VerifyModel(*model, pool.get()));
  const bool is_packed = model->packed() != nullptr;
  if (load.json) {
    PrintJson({{"model", flags.path}, {"packed", is_packed}, {"intact", true}});
  } else {
    PrintLine(flags.path, is_packed ? " is intact" : " is not packed; the weights that have a digest match it");
  }
  return {};
}

}  // namespace tare::tools
