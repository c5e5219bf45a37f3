#include "backend/base/block.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <limits>

namespace tare {
namespace {

constexpr size_t kLargestHeapBlock = 64 << 10;

void PrepareToFill([[maybe_unused]] void* memory, [[maybe_unused]] size_t size) {
#if defined(MADV_HUGEPAGE) && defined(MADV_POPULATE_WRITE)
  madvise(memory, size, MADV_HUGEPAGE);
  madvise(memory, size, MADV_POPULATE_WRITE);
#endif
}

}  // namespace

void KeepPagesSmall([[maybe_unused]] Bytes mapping) {
#if defined(MADV_NOHUGEPAGE)
  const size_t lead = reinterpret_cast<uintptr_t>(mapping.data()) % sysconf(_SC_PAGESIZE);
  if (mapping.size() > kLargestHeapBlock)
    madvise(const_cast<std::byte*>(mapping.data()) - lead, lead + mapping.size(), MADV_NOHUGEPAGE);
#endif
}

Result<Block> Block::Allocate(uint64_t size, Use use) {
  if (size > std::numeric_limits<size_t>::max() / 2) return OutOfMemory();
  const size_t padded = RoundUp(size, kAlignment) + kAlignment;
  if (padded <= kLargestHeapBlock) {
    void* memory = operator new (padded, std::align_val_t{kAlignment}, std::nothrow);
    if (memory == nullptr) return OutOfMemory();
    return Block(std::memset(memory, 0, padded), size, 0);
  }
  void* memory = mmap(nullptr, padded, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return OutOfMemory();
  if (use == Use::kWhole) PrepareToFill(memory, padded);
  return Block(memory, size, padded);
}

Result<Block> Block::CopyOf(Bytes bytes) {
  TARE_ASSIGN(Block copy, Allocate(bytes.size()));
  std::ranges::copy(bytes, copy.data());
  return copy;
}

void Block::Release::operator()(std::byte* memory) const {
  if (mapped_size == 0) {
    operator delete (memory, std::align_val_t{kAlignment});
  } else {
    munmap(memory, mapped_size);
  }
}

}  // namespace tare
