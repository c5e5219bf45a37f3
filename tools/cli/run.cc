#include "tools/cli/app.h"
#include "tools/tensors/files.h"
#include "tools/tensors/npy.h"
#include "tools/tensors/ports.h"

namespace tare::tools {

Status Run(const ModelFlags& model, const LoadFlags& load, const std::vector<std::string>& inputs,
           const std::string& output_folder) {
  std::vector<Array> arrays;
  for (const std::string& path : inputs) {
    TARE_ASSIGN(arrays.emplace_back(), ReadNpy(path));
  }
  TARE_ASSIGN(App app, App::Open(model, load));
  TARE_ASSIGN(Session session, app.OpenSession());
  const LoadReport loaded(app, session.get());
  loaded.WarnOfFallback();

  const Stopwatch stopwatch;
  TARE_ASSIGN(arrays, ToBuffers(session.inputs(), std::move(arrays)));
  TARE_ASSIGN(BoundRun run, BoundRun::Bind(session, arrays));
  TARE_TRY(run.Run());
  const std::vector<Array> outputs = std::move(run).TakeOutputs();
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
               {"load_ms", loaded.load_ms()},
               {"run_ms", run_ms},
               {"memory", ToJson(memory)},
               {"cache", ToJson(loaded.stats())}});
    return {};
  }
  PrintLine("time     ", FormatMs(loaded.load_ms()), " to load, ", FormatMs(run_ms), " to run");
  PrintLine("memory   ", Describe(memory));
  PrintLine(Describe(loaded.stats()));
  return {};
}

}  // namespace tare::tools
