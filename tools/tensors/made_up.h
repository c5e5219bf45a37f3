#pragma once

#include <span>
#include <string>
#include <vector>

#include "tools/tensors/array.h"

namespace tare::tools {

struct MadeUpInput {
  Array array;
  std::string_view values;  // "noise", "zeros", "ones" or "positions"
};

// Seeded inputs for a method. Floats are about 1 in size. Plain integers may be indices, so they are zeros, unless
// their place and shape are those of an attention mask or of positions: then attention must not be let off its work.
// `shapes` holds texts such as "4x2048", one for each input, or none to take the largest that the method allows.
Result<std::vector<MadeUpInput>> MakeUpInputs(std::span<const tare_port> ports, std::span<const std::string> shapes);

}  // namespace tare::tools
