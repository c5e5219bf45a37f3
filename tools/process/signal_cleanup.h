#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace tare::tools {

// Removes temporary files if Ctrl-C, SIGTERM, a hangup or a closed pipe ends the process, which then dies of that
// signal as it would have. Signals that were ignored stay ignored. Only one may exist at a time.
class SignalCleanup {
 public:
  // Holds the signals back until Watch, so make the files in between.
  SignalCleanup();
  SignalCleanup(const SignalCleanup&) = delete;
  ~SignalCleanup();

  // Files, and then the folders that they are in. They need not exist yet. Call it once.
  void Watch(std::vector<std::string> paths);

  // A child process to end first, or 0 once there is none.
  static void SetChild(pid_t child);
};

}  // namespace tare::tools
