#include "tools/cli/bench_inputs.h"

#include "backend/formats/model_file.h"
#include "tools/tensors/made_up.h"
#include "tools/tensors/npy.h"
#include "tools/tensors/run_arrays.h"

namespace tare::tools {

Result<BenchInputs> ChooseInputs(const ModelFlags& model, const BenchFlags& flags, Json& report) {
  TARE_ASSIGN(const std::unique_ptr<ModelFile> file, ModelFile::Open(model.path, model.data));
  TARE_ASSIGN(const Graph graph, file->ReadMethod(model.method));
  BenchInputs inputs;
  std::vector<std::string> origins = flags.inputs, descriptions;
  for (const std::string& path : flags.inputs) {
    TARE_ASSIGN(inputs.arrays.emplace_back(), ReadNpy(path));
  }
  if (flags.inputs.empty()) {
    TARE_ASSIGN(std::vector<MadeUpInput> made_up, MakeUpInputs(graph, flags.shapes));
    for (MadeUpInput& input : made_up) {
      inputs.arrays.push_back(std::move(input.array));
      origins.emplace_back(input.values);
    }
  }
  for (const Array& array : inputs.arrays) {
    inputs.logical_shapes.push_back(array.shape);
    descriptions.push_back(Concat(array.type, " ", array.shape));
  }
  report["inputs"] = descriptions;
  report["input_values"] = origins;
  TARE_ASSIGN(inputs.arrays, PrepareInputs(graph, std::move(inputs.arrays)));
  return inputs;
}

std::string DescribeInputs(const Json& report) {
  std::vector<std::string> parts = report["inputs"];
  for (size_t i = 0; i < parts.size(); ++i) parts[i] += Concat(" (", report["input_values"][i].get<std::string>(), ")");
  return Join(parts);
}

}  // namespace tare::tools
