#pragma once

#include "backend/engines/engine.h"

namespace tare::xnnpack {

// One XNNPACK runtime for all of the step's nodes.
Result<std::unique_ptr<Step>> BindStep(const StepContext& context);

}  // namespace tare::xnnpack
