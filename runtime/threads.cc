#include "runtime/threads.h"

#include <sched.h>

namespace tare {

size_t DefaultThreadCount() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

}  // namespace tare
