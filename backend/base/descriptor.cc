#include "backend/base/descriptor.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>

namespace tare {
namespace {

constexpr int kStandardStreams = 3;

void CloseKeepingErrno(int descriptor) {
  const int error = errno;
  close(descriptor);
  errno = error;
}

}  // namespace

int OpenDescriptor(const char* path, int flags, mode_t permissions) {
  // Another thread may print at any moment, so the free numbers are taken first, by files that refuse writes.
  std::array<int, kStandardStreams> placeholders{};
  for (int stream = 0; stream < kStandardStreams; ++stream) {
    placeholders[stream] = fcntl(stream, F_GETFD) < 0 ? open("/dev/null", O_RDONLY | O_CLOEXEC) : -1;
  }
  int descriptor = -1;
  do {
    descriptor = open(path, flags | O_CLOEXEC, permissions);
  } while (descriptor < 0 && errno == EINTR);
  for (const int placeholder : placeholders) {
    if (placeholder >= 0) CloseKeepingErrno(placeholder);
  }
  if (descriptor < 0 || descriptor >= kStandardStreams) return descriptor;
  // There is no /dev/null, or another thread has just freed the number.
  const int moved = CopyDescriptor(descriptor);
  CloseKeepingErrno(descriptor);
  return moved;
}

int CopyDescriptor(int descriptor) { return fcntl(descriptor, F_DUPFD_CLOEXEC, kStandardStreams); }

}  // namespace tare
