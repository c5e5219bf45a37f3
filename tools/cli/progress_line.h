#pragma once

#include <poll.h>
#include <unistd.h>

#include <utility>

#include "tools/cli/report.h"
#include "tools/process/cancel_on_signal.h"

namespace tare::tools {

// On stderr. A terminal gets one line that counts up, and a log gets a line for each quarter.
class ProgressLine {
 public:
  explicit ProgressLine(std::string doing) : doing_(std::move(doing)) {}
  ProgressLine(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (is_terminal_ && shown_ != 0) std::fputs("\r\033[K", stderr);
  }

  // `of` says what the whole is.
  void Show(uint64_t done, uint64_t total, std::string_view of = "") {
    const uint64_t step = is_terminal_ ? 1 : 25;
    const uint64_t percent = 100 * done / std::max<uint64_t>(total, 1) / step * step;
    if (std::exchange(shown_, percent) == percent || !WaitForRoom()) return;
    std::fputs(Concat(doing_, " ", percent, "%", of, is_terminal_ ? "\r" : "\n").c_str(), stderr);
  }

 private:
  // A write to a full pipe would hold up the work even after a signal has asked to end it.
  static bool WaitForRoom() {
    constexpr int kPollMs = 100;
    for (pollfd stream{STDERR_FILENO, POLLOUT}; !CancelOnSignal::has_come();) {
      if (poll(&stream, 1, kPollMs) > 0) return true;
    }
    return false;
  }

  std::string doing_;
  bool is_terminal_ = isatty(STDERR_FILENO) != 0;
  uint64_t shown_ = 0;
};

}  // namespace tare::tools
