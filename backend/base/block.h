#pragma once

#include <memory>

#include "backend/base/bytes.h"
#include "backend/base/status.h"

namespace tare {

// Every buffer Tare owns starts at a multiple of this, and has this many readable bytes after its end.
inline constexpr size_t kAlignment = 64;

// Turns off huge pages for a mapping that is read sparsely, so that touching one row does not make 2 MiB resident.
void KeepPagesSmall(Bytes mapping);

// Zeroed, aligned memory. Large blocks bypass the heap, so freeing one returns its pages to the system.
class Block {
 public:
  enum class Use {
    kWhole,   // about to be filled, so its pages are fetched in one go
    kSparse,  // costs memory only where it is written
  };

  Block() = default;
  static Result<Block> Allocate(uint64_t size, Use use = Use::kWhole);
  static Result<Block> CopyOf(Bytes bytes);

  std::byte* data() const { return memory_.get(); }
  size_t size() const { return size_; }
  std::span<std::byte> bytes() const { return {data(), size_}; }

  SharedBytes Share() && { return {bytes(), std::move(memory_)}; }

 private:
  struct Release {
    size_t mapped_size;  // 0 for heap memory
    void operator()(std::byte* memory) const;
  };

  Block(void* memory, size_t size, size_t mapped_size)
      : memory_(static_cast<std::byte*>(memory), Release{mapped_size}), size_(size) {}

  std::unique_ptr<std::byte, Release> memory_;
  size_t size_ = 0;
};

}  // namespace tare
