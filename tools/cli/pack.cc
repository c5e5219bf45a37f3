// tare pack, unpack and verify.

#include <filesystem>

#include "tools/cli/app.h"
#include "tools/cli/write_progress.h"

namespace tare::tools {
namespace {

// "model.ptd", "model.2.ptd" and so on.
std::string DataPathBeside(const std::string& model, size_t number) {
  return std::filesystem::path(model).replace_extension(number == 1 ? ".ptd" : Concat(".", number, ".ptd"));
}

Status PackWithProgress(const Model& model, const LoadFlags& load, const PackFlags& pack) {
  TARE_ASSIGN(Context context, OpenContextWithoutCache(load));
  WriteProgress progress("packing");
  return Checked(context.Pack(model, pack.output,
                              {.target = pack.target.c_str(),
                               .engine = load.options.session.engine,
                               .progress = WriteProgress::Callback,
                               .progress_user = &progress}));
}

Status UnpackWithProgress(const Model& model, const LoadFlags& load, const std::vector<std::string>& paths) {
  TARE_ASSIGN(Context context, OpenContextWithoutCache(load));
  std::vector<const char*> names(paths.size());
  std::ranges::transform(paths, names.begin(), [](const std::string& path) { return path.c_str(); });
  WriteProgress progress("unpacking");
  return Checked(context.Unpack(model, names, {.progress = WriteProgress::Callback, .progress_user = &progress}));
}

}  // namespace

Status Pack(const ModelFlags& flags, const LoadFlags& load, const PackFlags& pack) {
  const Stopwatch stopwatch;
  TARE_ASSIGN(const Model model, OpenModel(flags));
  TARE_TRY(PackWithProgress(model, load, pack));

  TARE_ASSIGN(const Model written, OpenModel({pack.output}));
  TARE_ASSIGN(const tare_model_info about, Checked(written.Describe()));
  const uint64_t bytes = std::filesystem::file_size(pack.output);
  if (load.json) {
    PrintJson({{"output", pack.output},
               {"bytes", bytes},
               {"source_bytes", about.source_bytes},
               {"packed", PackingToJson(about)},
               {"pack_ms", stopwatch.ms()},
               {"peak_bytes", MemoryUse::Now().peak}});
  } else {
    PrintLine("wrote ", pack.output, ": ", FormatBytes(bytes), ", from ", FormatBytes(about.source_bytes), ", in ",
              FormatMs(stopwatch.ms()), "\n", DescribePacking(about));
  }
  return {};
}

Status Unpack(const ModelFlags& flags, const LoadFlags& load, const PackFlags& pack) {
  TARE_ASSIGN(const Model model, OpenModel({flags.path}));
  TARE_ASSIGN(const tare_model_info about, Checked(model.Describe()));
  std::vector<std::string> paths = {pack.output};
  paths.insert(paths.end(), flags.data.begin(), flags.data.end());
  while (flags.data.empty() && pack.output.ends_with(".pte") && paths.size() < about.source_files) {
    paths.push_back(DataPathBeside(pack.output, paths.size()));
    std::error_code ignored;
    if (std::filesystem::exists(paths.back(), ignored)) {
      return BadArgument(paths.back(), " exists; name the data files to write with --data");
    }
  }
  TARE_TRY(UnpackWithProgress(model, load, paths));
  if (load.json) {
    PrintJson({{"output", pack.output}, {"data", std::vector(paths.begin() + 1, paths.end())}});
  } else {
    for (const std::string& path : paths)
      PrintLine("wrote ", path, ": ", FormatBytes(std::filesystem::file_size(path)));
  }
  return {};
}

Status Verify(const ModelFlags& flags, const LoadFlags& load) {
  TARE_ASSIGN(const Model model, OpenModel(flags));
  TARE_ASSIGN(Context context, OpenContextWithoutCache(load));
  TARE_TRY(Checked(context.Verify(model)));
  TARE_ASSIGN(const tare_model_info about, Checked(model.Describe()));
  const bool is_packed = about.packed_target != nullptr;
  if (load.json) {
    PrintJson({{"model", flags.path}, {"packed", is_packed}, {"intact", true}});
  } else {
    PrintLine(flags.path, is_packed ? " is intact" : " is not packed; the weights that have a digest match it");
  }
  return {};
}

}  // namespace tare::tools
