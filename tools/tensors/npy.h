#pragma once

#include <string>

#include "tools/tensors/array.h"

namespace tare::tools {

// NumPy's .npy format, versions 1 to 3, in either byte order and in C or Fortran order.
Result<Array> ParseNpy(Bytes file);
Result<Array> ReadNpy(const std::string& path);

Status WriteNpy(const std::string& path, const Array& array);

}  // namespace tare::tools
