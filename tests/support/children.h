#pragma once

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <functional>

namespace tare::test {

// Forks. The child exits with 0 if `work` returns true and no expectation fails, and is ended if it hangs.
inline pid_t Spawn(const std::function<bool()>& work) {
  std::fflush(stdout);
  const pid_t child = fork();
  if (child != 0) return child;
  alarm(240);
  try {
    const bool passed = work() && !::testing::Test::HasFailure();
    std::fflush(stdout);
    _exit(passed ? 0 : 1);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "in a child: %s\n", error.what());
    _exit(2);
  }
}

inline int Await(pid_t child, int flags = 0) {
  int status = -1;
  waitpid(child, &status, flags);
  return status;
}

}  // namespace tare::test
