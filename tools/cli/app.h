#pragma once

// A model loaded as an app loads it: through the public API.

#include "tare/tare.hpp"
#include "tools/cli/commands.h"
#include "tools/cli/report.h"

namespace tare::tools {

// With the message of this thread's last failure.
Status Checked(tare_status status);
inline Status Checked(const Expected<>& outcome) { return Checked(outcome.error().status); }

// What a session is opened from, as the flags ask for it.
struct App {
  Model model;
  Context context;
  tare_session_options options{};  // borrows the method's name from the flags
  std::string fallback_reason;     // why no cache file was named to the context, if one was wanted
  Stopwatch since_start;

  static Result<App> Open(const ModelFlags& flags, const LoadFlags& load);
};

// What opening a session took.
class LoadReport {
 public:
  LoadReport() = default;
  // Call it as soon as the session is open. Warns if the cache did not work.
  LoadReport(const App& app, const tare_session* session);

  void PrintJsonWith(Json figures) const;
  std::string Describe() const;
  size_t threads() const { return threads_; }

 private:
  double load_ms_ = 0;
  size_t threads_ = 0;
  CacheStats stats_;
};

}  // namespace tare::tools
