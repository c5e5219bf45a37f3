#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <ostream>
#include <stdexcept>

#include "backend/base/status.h"
#include "backend/graph/shape.h"

namespace tare {

inline void PrintTo(const Status& status, std::ostream* out) { *out << (status.ok() ? "ok" : status.message()); }
inline void PrintTo(const Shape& shape, std::ostream* out) { *out << ToString(shape); }

namespace test {

// GoogleTest reports the exception as a failure of the running test.
inline void Must(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

template <typename T>
T Must(Result<T> result) {
  Must(result.status());
  return *std::move(result);
}

inline const Status& StatusOf(const Status& status) { return status; }
template <typename T>
const Status& StatusOf(const Result<T>& result) {
  return result.status();
}

// Whether it failed with a message that has all the parts.
template <typename Outcome>
::testing::AssertionResult FailsWith(const Outcome& outcome, std::initializer_list<std::string_view> parts) {
  const Status& status = StatusOf(outcome);
  if (status.ok()) return ::testing::AssertionFailure() << "it succeeded";
  for (std::string_view part : parts) {
    if (status.message().find(part) == std::string::npos) {
      return ::testing::AssertionFailure() << '"' << status.message() << "\" lacks \"" << part << '"';
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace test
}  // namespace tare

#define EXPECT_FAILS(outcome, ...) EXPECT_TRUE(::tare::test::FailsWith(outcome, {__VA_ARGS__}))
