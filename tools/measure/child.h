#pragma once

#include <functional>
#include <string>

#include "backend/base/status.h"

namespace tare::tools {

// Runs `work` in a new process, which starts with no weights in memory and has a peak of its own, and returns its
// text. The caller must have no other threads.
Result<std::string> InChildProcess(const std::function<Result<std::string>()>& work);

}  // namespace tare::tools
