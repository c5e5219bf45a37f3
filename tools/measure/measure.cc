#include "tools/measure/measure.h"

#include <cpuinfo.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <span>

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

double Percentile(std::vector<double> numbers, double share) {
  std::ranges::sort(numbers);
  return numbers[std::max<size_t>(std::ceil(share * numbers.size()), 1) - 1];
}

std::string CpuName() {
  if (!cpuinfo_initialize()) return "unknown";
  if (const std::string_view name = cpuinfo_get_package(0)->name; !name.empty()) return std::string(name);
  std::vector<std::string> clusters;
  for (const cpuinfo_cluster& cluster : std::span(cpuinfo_get_clusters(), cpuinfo_get_clusters_count())) {
    clusters.push_back(Concat(cluster.core_count, " cores at ", cluster.frequency / 1000000, " MHz"));
  }
  return Join(clusters);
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
