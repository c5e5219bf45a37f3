#pragma once

#include "tools/cli/commands.h"
#include "tools/cli/report.h"
#include "tools/tensors/array.h"

namespace tare::tools {

struct BenchInputs {
  std::vector<Array> arrays;  // in memory order
  std::vector<Shape> logical_shapes;
};

// Reads the files that the flags name, or makes inputs up. Says which in the report's `inputs` and `input_values`.
Result<BenchInputs> ChooseInputs(const ModelFlags& model, const BenchFlags& flags, Json& report);

// "int64 [1, 16] (zeros), float32 [1, 64] (x.npy)"
std::string DescribeInputs(const Json& report);

}  // namespace tare::tools
