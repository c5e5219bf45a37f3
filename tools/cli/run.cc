#include "tools/cli/loader.h"
#include "tools/cli/report.h"
#include "tools/measure/measure.h"
#include "tools/tensors/files.h"
#include "tools/tensors/npy.h"
#include "tools/tensors/run_arrays.h"

namespace tare::tools {

Status Run(const ModelFlags& model, const LoadFlags& load, const std::vector<std::string>& inputs,
           const std::string& output_folder) {
  std::vector<Array> arrays;
  for (const std::string& path : inputs) {
    TARE_ASSIGN(arrays.emplace_back(), ReadNpy(path));
  }
  TARE_ASSIGN(Loader loader, Loader::Open(model, load));
  TARE_ASSIGN(const std::unique_ptr<Executable> executable, loader.Load(model.method));
  WarnOfFallback(loader.stats());

  const Stopwatch stopwatch;
  TARE_ASSIGN(const std::vector<Array> outputs, RunArrays(*executable, std::move(arrays)));
  const double run_ms = stopwatch.ms();
  const MemoryUse memory = MemoryUse::Now();

  TARE_TRY(MakeFolders(output_folder));
  Json written = Json::array();
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string path = std::filesystem::path(output_folder) / Concat("out", i, ".npy");
    TARE_TRY(WriteNpy(path, outputs[i]));
    const Shape& shape = outputs[i].shape;
    written.push_back(
        {{"file", path}, {"type", ToString(outputs[i].type)}, {"shape", std::vector(shape.begin(), shape.end())}});
    if (!load.json) PrintLine("wrote    ", path, ": ", outputs[i].type, " ", shape);
  }
  if (load.json) {
    PrintJson({{"outputs", written},
               {"load_ms", loader.load_ms()},
               {"run_ms", run_ms},
               {"memory", ToJson(memory)},
               {"cache", ToJson(loader.stats())}});
    return {};
  }
  PrintLine("time     ", FormatMs(loader.load_ms()), " to load, ", FormatMs(run_ms), " to run");
  PrintLine("memory   ", Describe(memory));
  PrintLine(Describe(loader.stats()));
  return {};
}

}  // namespace tare::tools
