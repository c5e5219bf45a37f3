#pragma once

// A process may start with a standard stream closed. A file that took the stream's number would get what the host
// prints, and would be closed when the host redirects that stream.

#include <sys/types.h>

namespace tare {

// As open(2) and dup(2), but the descriptor is above 2 and is closed on exec.
int OpenDescriptor(const char* path, int flags, mode_t permissions = 0);
int CopyDescriptor(int descriptor);

}  // namespace tare
