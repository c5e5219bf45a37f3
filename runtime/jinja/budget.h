#pragma once

// A template comes with a download, so it may loop for ever or fill the memory. Each rendering has a budget of steps,
// bytes and depth. Strings and lists draw on it through their allocator, which spares each filter a check of its own.

#include <cstddef>
#include <memory>

#include "backend/base/status.h"

namespace tare::jinja {

inline constexpr size_t kMaxSteps = 20'000'000;
inline constexpr size_t kMaxLiveBytes = size_t{128} << 20;
inline constexpr size_t kMaxDepth = 256;  // of syntax, of values, and of evaluation
inline constexpr size_t kBytesPerStep = 256;

// Unwinds a rendering. Render catches it.
struct Failure {
  Status status;
  size_t line = 0;  // 0: not known yet
};

// For what Python's Jinja would fail at too.
template <typename... Parts>
[[noreturn]] void Fail(const Parts&... parts) {
  throw Failure{BadArgument(parts...)};
}

// For what it would run.
template <typename... Parts>
[[noreturn]] void Refuse(const Parts&... parts) {
  throw Failure{Unsupported("Tare does not run ", parts...)};
}

// While it lives, it is this thread's. It must outlive every string and value.
class Budget {
 public:
  Budget() { Current() = this; }
  ~Budget() { Current() = nullptr; }
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;

  static void Spend(size_t steps = 1) {
    Current()->steps_ += steps;
    if (Current()->steps_ > kMaxSteps) Refuse("templates of more than ", kMaxSteps, " steps");
  }

  static void Allocate(size_t bytes) {
    if (bytes > kMaxLiveBytes - Current()->live_bytes_)
      Refuse("templates that need over ", kMaxLiveBytes >> 20, " MiB");
    Spend(1 + bytes / kBytesPerStep);
    Current()->live_bytes_ += bytes;
  }
  static void Free(size_t bytes) { Current()->live_bytes_ -= bytes; }

  static void CheckDepth(size_t depth) {
    if (depth > kMaxDepth) Refuse("templates that nest more than ", kMaxDepth, " deep");
  }

  // One level of recursion.
  class Level {
   public:
    Level() {
      Spend();
      CheckDepth(++Current()->depth_);
    }
    ~Level() { --Current()->depth_; }
    Level(const Level&) = delete;
    Level& operator=(const Level&) = delete;
  };

 private:
  static Budget*& Current() {
    thread_local Budget* current = nullptr;
    return current;
  }

  size_t steps_ = 0, live_bytes_ = 0, depth_ = 0;
};

template <typename T>
struct BudgetAllocator {
  using value_type = T;

  BudgetAllocator() = default;
  template <typename Other>
  BudgetAllocator(const BudgetAllocator<Other>& /*other*/) {}

  T* allocate(size_t count) {
    Budget::Allocate(count * sizeof(T));
    return std::allocator<T>().allocate(count);
  }
  void deallocate(T* items, size_t count) {
    Budget::Free(count * sizeof(T));
    std::allocator<T>().deallocate(items, count);
  }
  bool operator==(const BudgetAllocator&) const = default;
};

}  // namespace tare::jinja
