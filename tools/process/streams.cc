#include "tools/process/streams.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

namespace tare::tools {

Status OccupyClosedStreams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // Each open takes the lowest number that is free.
    if (fcntl(stream, F_GETFD) >= 0 || open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY) >= 0) continue;
    return IoError("standard stream ", stream,
                   " is closed, and /dev/null cannot take its place: ", std::strerror(errno));
  }
  return {};
}

Status FlushStandardOutput() {
  if (std::fflush(stdout) != 0) return IoError("cannot write to standard output: ", std::strerror(errno));
  // A write that failed earlier leaves nothing to flush.
  return std::ferror(stdout) == 0 ? Status() : IoError("cannot write to standard output");
}

}  // namespace tare::tools
