#pragma once

// ExecuTorch's tensors as a graph's inputs and outputs.

#include <executorch/runtime/core/exec_aten/exec_aten.h>

#include "backend/base/status.h"
#include "backend/graph/data_type.h"

namespace tare::executorch_host {

Status CheckTensor(const executorch::aten::Tensor& tensor, DataType type, bool is_output);
Status ResizeTensor(executorch::aten::Tensor& tensor, const Shape& logical);
// Argmax positions are int32 here and int64 in PyTorch. `type` is what was written to the tensor.
void WidenIfWanted(executorch::aten::Tensor& tensor, DataType type);

}  // namespace tare::executorch_host
