#pragma once

#include "tools/cli/commands.h"
#include "tools/cli/report.h"
#include "tools/tensors/array.h"

namespace tare::tools {

// Reads the files that the flags name, or makes inputs up. Says which in the report's `inputs` and `input_values`.
// They are as from ToBuffers.
Result<std::vector<Array>> ChooseInputs(const ModelFlags& model, const BenchFlags& flags, Json& report);

// "int64 [1, 16] (zeros), float32 [1, 64] (x.npy)"
std::string DescribeInputs(const Json& report);

}  // namespace tare::tools
