#include "tools/cases/guarded_buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace tare::tools {

Result<GuardedBuffer> GuardedBuffer::CopyOf(Bytes bytes) {
  const size_t page = sysconf(_SC_PAGESIZE);
  const size_t usable = RoundUp(bytes.size(), page);
  void* start = mmap(nullptr, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return OutOfMemory();
  std::shared_ptr<void> mapping(start, [size = usable + page](void* memory) { munmap(memory, size); });
  std::byte* guard = static_cast<std::byte*>(start) + usable;
  if (mprotect(guard, page, PROT_NONE) != 0) return OutOfMemory();
  const std::span copy(guard - bytes.size(), bytes.size());
  std::ranges::copy(bytes, copy.begin());
  return GuardedBuffer(std::move(mapping), copy);
}

}  // namespace tare::tools
