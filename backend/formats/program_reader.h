#pragma once

#include "backend/formats/model_file.h"
#include "backend/formats/named_data.h"

namespace tare {

// An ExecuTorch program (.pte). A method's payloads and the operators between them become one graph.
// A method with control flow, another backend's payload or an unknown operator fails with kNeedsHost.
Result<std::unique_ptr<ModelFile>> OpenProgram(const ModelBytes& file, NamedData data_files);

}  // namespace tare
