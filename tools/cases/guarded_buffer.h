#pragma once

#include <memory>
#include <span>

#include "backend/base/bytes.h"
#include "backend/base/status.h"

namespace tare::tools {

// A copy of some bytes that ends where an unreadable page begins, so that touching one byte more kills the process.
class GuardedBuffer {
 public:
  static Result<GuardedBuffer> CopyOf(Bytes bytes);

  std::span<std::byte> bytes() const { return bytes_; }

 private:
  GuardedBuffer(std::shared_ptr<void> mapping, std::span<std::byte> bytes)
      : mapping_(std::move(mapping)), bytes_(bytes) {}

  std::shared_ptr<void> mapping_;
  std::span<std::byte> bytes_;
};

}  // namespace tare::tools
