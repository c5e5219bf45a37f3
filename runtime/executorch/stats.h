// What the backend remembers of its loads and failures, since ExecuTorch passes on only an error code.
#pragma once

#include "backend/base/status.h"
#include "backend/compiler/audit.h"
#include "tare/executorch.h"

namespace tare::executorch_host {

void RecordLoad(const CacheStats& load);
// Also writes it to ExecuTorch's log. Does nothing for a success.
void RecordFailure(const Status& status);

tare_executorch_stats ProcessStats();
const char* LastErrorOfThisThread();

}  // namespace tare::executorch_host
