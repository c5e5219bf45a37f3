#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <vector>

namespace tare::testing {

// Bytes that end at a guard page, so that touching one more faults. They are as aligned as their size, and no more.
class GuardedBuffer {
 public:
  explicit GuardedBuffer(size_t size, int fill = 0xA5) : size_(size) {
    const size_t page = sysconf(_SC_PAGESIZE);
    usable_ = (size / page + 1) * page;
    mapped_ = usable_ + page;
    base_ = static_cast<std::byte*>(mmap(nullptr, mapped_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    if (base_ == MAP_FAILED || mprotect(base_, usable_, PROT_READ | PROT_WRITE) != 0) std::abort();
    std::memset(base_, fill, usable_);
  }

  // A read-only copy.
  template <class T>
  explicit GuardedBuffer(const std::vector<T>& values) : GuardedBuffer(values.size() * sizeof(T)) {
    if (!values.empty()) std::memcpy(data(), values.data(), size_);
    MakeReadOnly();
  }

  GuardedBuffer(const GuardedBuffer&) = delete;
  GuardedBuffer& operator=(const GuardedBuffer&) = delete;
  ~GuardedBuffer() { munmap(base_, mapped_); }

  void MakeReadOnly() const {
    if (mprotect(base_, usable_, PROT_READ) != 0) std::abort();
  }

  std::byte* data() const { return base_ + usable_ - size_; }
  std::vector<std::byte> Copy() const { return {data(), data() + size_}; }

 private:
  size_t size_;
  size_t usable_;
  size_t mapped_;
  std::byte* base_;
};

}  // namespace tare::testing
