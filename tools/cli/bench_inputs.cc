#include "tools/cli/bench_inputs.h"

#include "tools/cli/app.h"
#include "tools/tensors/made_up.h"
#include "tools/tensors/npy.h"
#include "tools/tensors/ports.h"

namespace tare::tools {

Result<std::vector<Array>> ChooseInputs(const ModelFlags& model, const BenchFlags& flags, Json& report) {
  TARE_ASSIGN(const Model file, OpenModel(model));
  TARE_ASSIGN(const std::vector<tare_port> ports, Checked(file.Inputs(model.method.c_str())));
  std::vector<Array> inputs;
  std::vector<std::string> origins = flags.inputs, descriptions;
  for (const std::string& path : flags.inputs) {
    TARE_ASSIGN(inputs.emplace_back(), ReadNpy(path));
  }
  if (flags.inputs.empty()) {
    TARE_ASSIGN(std::vector<MadeUpInput> made_up, MakeUpInputs(ports, flags.shapes));
    for (MadeUpInput& input : made_up) {
      inputs.push_back(std::move(input.array));
      origins.emplace_back(input.values);
    }
  }
  descriptions.reserve(inputs.size());
  for (const Array& array : inputs) descriptions.push_back(Concat(array.type, " ", array.shape));
  report["inputs"] = descriptions;
  report["input_values"] = origins;
  return ToBuffers(ports, std::move(inputs));
}

std::string DescribeInputs(const Json& report) {
  std::vector<std::string> parts = report["inputs"];
  for (size_t i = 0; i < parts.size(); ++i) parts[i] += Concat(" (", report["input_values"][i].get<std::string>(), ")");
  return Join(parts);
}

}  // namespace tare::tools
