#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "backend/base/bytes.h"
#include "backend/base/cpu.h"

namespace tare {

using Sha256 = std::array<uint8_t, 32>;

// Reads exactly 64 lower-case hexadecimal digits.
std::optional<Sha256> ParseSha256(std::string_view hex);

// SHA-256 (FIPS 180-4) of bytes that arrive in pieces.
class Sha256Stream {
 public:
  explicit Sha256Stream(bool use_cpu_instructions = HostCpu().has_sha256);

  void Add(Bytes bytes);
  Sha256 Finish();  // ends the stream

 private:
  static constexpr size_t kBlockSize = 64;

  void (*fold_)(uint32_t* state, const std::byte* blocks, size_t count);
  std::array<uint32_t, 8> state_;
  std::array<std::byte, kBlockSize> partial_{};
  uint64_t length_ = 0;
};

}  // namespace tare
