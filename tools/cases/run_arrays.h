#pragma once

#include <span>
#include <vector>

#include "backend/compiler/executable.h"
#include "tools/tensors/array.h"

namespace tare::tools {

enum class Buffers {
  kPlain,
  kGuarded,  // copies that end at guard pages, to show that a run touches nothing past them
};

// One run, with inputs and outputs in logical order.
Result<std::vector<Array>> RunArrays(Executable& executable, std::vector<Array> inputs,
                                     Buffers buffers = Buffers::kPlain);

}  // namespace tare::tools
