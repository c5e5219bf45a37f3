#include "backend/base/cpu_probe.h"

#include <cpuinfo.h>
#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <system_error>

#include "backend/base/descriptor.h"

namespace tare {

Status ProbeCpu() {
  static std::atomic<bool> probed = false;
  if (probed) return {};
  const int spare = OpenDescriptor("/dev/null", O_RDONLY);
  if (const int error = errno; spare < 0 && (error == EMFILE || error == ENFILE)) {
    return IoError("cannot open the system's list of processors: ", std::generic_category().message(error));
  }
  if (spare >= 0) close(spare);
  cpuinfo_initialize();  // where it fails for another reason, the portable kernels still run
  probed = true;
  return {};
}

}  // namespace tare
