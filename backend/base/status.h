#pragma once

// How failures travel. Tare runs inside someone else's app, so a bad model or a bad cache must never abort, print or
// throw across the API. Every function that can fail returns a Status or a Result, which cannot be dropped unnoticed,
// and each caller adds where it happened with In(). The app gets one sentence that names the cause.

#include <new>
#include <optional>
#include <string>
#include <utility>

#include "backend/base/text.h"

namespace tare {

enum class Code {
  kOk,
  kBadModel,       // damaged or inconsistent
  kUnsupported,    // well formed, but past what Tare runs
  kNeedsHost,      // has operators that only ExecuTorch can run
  kBadArgument,    // the caller's mistake
  kIo,             // the file system refused
  kOutOfMemory,    // an allocation failed
  kCacheBypassed,  // the compiler's assertion
  kCancelled,      // at the caller's request
  kContextFull,    // a conversation has more tokens than its limit
};

// Success, or a failure with a sentence that names its cause. Success allocates nothing.
class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(Code code, std::string message) : code_(code), message_(std::move(message)) {}

  bool ok() const { return code_ == Code::kOk; }
  Code code() const { return code_; }
  const std::string& message() const { return message_; }

  // The same failure, prefixed with where it happened.
  template <typename... Parts>
  Status In(const Parts&... place) const {
    return ok() ? Status() : Status(code_, Concat(place..., ": ", message_));
  }

 private:
  Code code_ = Code::kOk;
  std::string message_;
};

// A value, or the failure that stands in its place.
template <typename T>
class [[nodiscard]] Result {
 public:
  Result(Status failure) : status_(std::move(failure)) {}
  template <typename From = T, typename = std::enable_if_t<std::is_convertible_v<From, T>>>
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload)
  Result(From&& value) : value_(std::in_place, std::forward<From>(value)) {}

  bool ok() const { return value_.has_value(); }
  const Status& status() const { return status_; }

  T& operator*() & { return *value_; }
  const T& operator*() const& { return *value_; }
  T&& operator*() && { return std::move(*value_); }
  T* operator->() { return &*value_; }
  const T* operator->() const { return &*value_; }

  template <typename... Parts>
  Result In(const Parts&... place) && {
    return ok() ? std::move(*this) : Result(status_.In(place...));
  }

 private:
  Status status_;
  std::optional<T> value_;
};

template <typename... Parts>
[[gnu::cold]] Status BadModel(const Parts&... parts) {
  return {Code::kBadModel, Concat(parts...)};
}
template <typename... Parts>
[[gnu::cold]] Status Unsupported(const Parts&... parts) {
  return {Code::kUnsupported, Concat(parts...)};
}
template <typename... Parts>
[[gnu::cold]] Status BadArgument(const Parts&... parts) {
  return {Code::kBadArgument, Concat(parts...)};
}
template <typename... Parts>
[[gnu::cold]] Status IoError(const Parts&... parts) {
  return {Code::kIo, Concat(parts...)};
}
template <typename... Parts>
[[gnu::cold]] Status CacheBypassed(const Parts&... parts) {
  return {Code::kCacheBypassed, Concat(parts...)};
}
// The message is short enough to need no allocation.
inline Status OutOfMemory() { return {Code::kOutOfMemory, "out of memory"}; }

// Containers report a failed allocation by throwing. Entry points and worker threads stop it here.
template <typename Work>
auto CatchOutOfMemory(const Work& work) -> decltype(work()) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    return OutOfMemory();
  }
}

}  // namespace tare

// Returns from the enclosing function if a Status is a failure.
#define TARE_TRY(expression) TARE_TRY_VIA(TARE_PASTE(tare_failure_, __COUNTER__), expression)

// Returns a Result's failure, or moves its value into `target`, which may be a declaration.
#define TARE_ASSIGN(target, expression) TARE_ASSIGN_VIA(TARE_PASTE(tare_result_, __COUNTER__), target, expression)

// NOLINTBEGIN(bugprone-macro-parentheses)
#define TARE_TRY_VIA(status, expression) \
  if (::tare::Status status = (expression); !status.ok()) return status
#define TARE_ASSIGN_VIA(result, target, expression) \
  auto result = (expression);                       \
  if (!result.ok()) return result.status();         \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define TARE_PASTE(a, b) TARE_PASTE_EXPANDED(a, b)
#define TARE_PASTE_EXPANDED(a, b) a##b
