#pragma once

// What a step keeps of the tokens that it has seen, such as a KV cache. Tokens have positions, which count from 0.

#include <functional>

#include "backend/base/bytes.h"
#include "backend/base/status.h"

namespace tare {

// A saved state is a plain stream of bytes, which is read back in the order in which it was written.
using StateWriter = std::function<Status(Bytes bytes)>;
using StateReader = std::function<Status(std::span<std::byte> into)>;

class StepState {
 public:
  // A run can always rewind this many tokens from the furthest position reached, even with a sliding window.
  static constexpr size_t kMinRewindTokens = 256;

  virtual ~StepState() = default;

  // The next runs will extend the sequence to `length` tokens, of which the first `shared` are unchanged. Returns how
  // many of those the state can reuse, which is the position that the runs must start from.
  virtual size_t PlanSequence(size_t shared, size_t length) = 0;
  // The most memory that it takes on the way to that many tokens.
  virtual uint64_t MaxBytes(size_t tokens) const = 0;

  virtual Status Save(const StateWriter& write) const = 0;
  // Requires a new state. The bytes may be damaged, so it checks what it relies on.
  virtual Status Restore(const StateReader& read) = 0;
};

template <typename T>
Result<T> ReadStateField(const StateReader& read) {
  T field{};
  TARE_TRY(read(WritableBytesOf(field)));
  return field;
}

inline Status DamagedState() { return BadModel("it is damaged"); }

}  // namespace tare
