#pragma once

#include "backend/base/status.h"

namespace tare {

// cpuinfo reads the system's files once in a process. With no descriptor free it fails for good, and the CPU then seems
// to have no kernels. This lets it try only when it can succeed, so call it before opening files or computing digests.
Status ProbeCpu();

}  // namespace tare
