#pragma once

#include "backend/formats/model_file.h"
#include "backend/formats/named_data.h"

namespace tare {

// An ExecuTorch program (.pte). A method's payloads become one graph, and the constants that the program passes
// to them become that graph's. A method that does anything else fails with kNeedsHost.
Result<std::unique_ptr<ModelFile>> OpenProgram(const ModelBytes& file, NamedData data_files);

}  // namespace tare
