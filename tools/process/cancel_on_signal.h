#pragma once

#include <array>
#include <csignal>

namespace tare::tools {

inline constexpr std::array kEndingSignals = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};

// Puts off Ctrl-C, SIGTERM, a hangup or a closed pipe, so that a call can be cancelled and remove its own files. The
// process dies of the signal when this is destroyed, or at once of a second Ctrl-C. Ignored signals stay ignored.
class CancelOnSignal {
 public:
  CancelOnSignal();
  CancelOnSignal(const CancelOnSignal&) = delete;
  ~CancelOnSignal();

  static bool has_come();

 private:
  std::array<struct sigaction, kEndingSignals.size()> earlier_actions_{};
};

}  // namespace tare::tools
