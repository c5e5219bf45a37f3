#pragma once

#include "tools/cli/progress_line.h"

namespace tare::tools {

// The progress callback of a call that writes a file. It shows how far that is, and cancels it on a signal.
class WriteProgress {
 public:
  explicit WriteProgress(std::string doing, bool shows_size = false)
      : line_(std::move(doing)), shows_size_(shows_size) {}

  static bool Callback(void* user, uint64_t done_bytes, uint64_t total_bytes) {
    auto& self = *static_cast<WriteProgress*>(user);
    self.line_.Show(done_bytes, total_bytes, self.shows_size_ ? " of " + FormatBytes(total_bytes) : "");
    return !CancelOnSignal::has_come();
  }

 private:
  CancelOnSignal signals_;  // first, so that the line is erased before the process dies
  ProgressLine line_;
  bool shows_size_;
};

}  // namespace tare::tools
