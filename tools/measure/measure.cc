#include "tools/measure/measure.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "tools/tensors/files.h"

namespace tare::tools {

MemoryUse MemoryUse::Now() {
  const Result<std::string> status = ReadWholeFile("/proc/self/status");
  const auto field = [&](std::string_view name) -> uint64_t {
    const size_t at = status.ok() ? status->find(name) : std::string::npos;
    return at == std::string::npos ? 0 : std::strtoull(status->c_str() + at + name.size(), nullptr, 10) << 10;
  };
  return {field("RssAnon:"), field("RssFile:") + field("RssShmem:"), field("VmHWM:")};
}

Status EvictFromPageCache([[maybe_unused]] const std::string& path) {
#if defined(POSIX_FADV_DONTNEED)
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return IoError("cannot open ", path, ": ", std::strerror(errno));
  fdatasync(descriptor);  // dirty pages are not dropped
  const int error = posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED);
  close(descriptor);
  return error == 0 ? Status() : IoError("cannot evict ", path, ": ", std::strerror(error));
#else
  return Unsupported("this system cannot evict a file from its page cache");
#endif
}

}  // namespace tare::tools
