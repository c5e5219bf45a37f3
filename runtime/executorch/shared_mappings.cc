#include "runtime/executorch/shared_mappings.h"

#include <algorithm>
#include <fstream>
#include <limits>
#include <string>

namespace tare::executorch_host {

SharedMappings SharedMappings::OfThisProcess() {
  SharedMappings mappings;
  std::ifstream maps("/proc/self/maps");
  maps.imbue(std::locale::classic());
  // A line starts like "7f00a000-7f00c000 r--s".
  Range range{};
  char dash = 0;
  std::string permissions;
  while (maps >> std::hex >> range.start >> dash >> range.end >> permissions) {
    if (permissions.ends_with('s')) mappings.ranges_.push_back(range);
    maps.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  return mappings;
}

bool SharedMappings::Contain(Bytes bytes) const {
  const auto start = reinterpret_cast<uintptr_t>(bytes.data());
  return std::ranges::any_of(
      ranges_, [&](const Range& range) { return range.start <= start && start + bytes.size() <= range.end; });
}

}  // namespace tare::executorch_host
