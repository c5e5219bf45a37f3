#pragma once

// The command is an app like any other: it opens and runs models through the public API.

#include "tools/cli/commands.h"
#include "tools/cli/report.h"
#include "tools/tensors/array.h"

namespace tare::tools {

// The API's outcomes, for TARE_TRY and TARE_ASSIGN.
Status Checked(const Expected<>& outcome);
template <typename T>
Result<T> Checked(Expected<T> outcome) {
  if (!outcome) return Checked(static_cast<const Expected<>&>(outcome));
  return *std::move(outcome);
}

Result<Model> OpenModel(const ModelFlags& flags);
// With the threads of the flags, and no cache file.
Result<Context> OpenContextWithoutCache(const LoadFlags& flags);

// The one that the options name, or else the one in the user's cache folder.
Result<std::string> CachePath(const LoadFlags& flags);

// What a session is opened from, as the flags ask for it.
struct App {
  Stopwatch since_start;
  Model model;
  tare_model_info about{};
  Context context;
  tare_session_options options{};  // borrows the method's name from the flags
  std::string fallback_reason;     // why no cache file was named to the context, if one was wanted

  static Result<App> Open(const ModelFlags& flags, const LoadFlags& load);
  Result<Session> OpenSession() { return Checked(Session::Open(context, model, options)); }
};

// What opening an app's sessions took.
class LoadReport {
 public:
  LoadReport() = default;
  explicit LoadReport(const App& app) : threads_(app.context.threads()), fallback_reason_(app.fallback_reason) {}
  // Call it as soon as the session is open.
  LoadReport(const App& app, const tare_session* session) : LoadReport(app) { Add(app, session); }
  void Add(const App& app, const tare_session* session);

  double load_ms() const { return load_ms_; }
  size_t threads() const { return threads_; }
  tare_stats stats() const;

  // On stderr, if the cache did not work as asked.
  void WarnOfFallback() const;
  void PrintJsonWith(Json figures) const;
  std::string Describe() const;

 private:
  double load_ms_ = 0;
  size_t threads_ = 0;
  tare_stats totals_{};
  std::string fallback_reason_;
};

// A session with the buffers for one run, so that the run can be timed alone.
class BoundRun {
 public:
  // `inputs` are from ToBuffers. Both arguments are borrowed.
  static Result<BoundRun> Bind(Session& session, std::span<const Array> inputs);

  Status Run() { return Checked(session_->Run(inputs_, outputs_)); }
  // In logical order.
  std::vector<Array> TakeOutputs() &&;

 private:
  Session* session_ = nullptr;
  std::vector<Array> buffers_;
  std::vector<tare_input> inputs_;
  std::vector<tare_output> outputs_;  // the bytes of `buffers_`
};

}  // namespace tare::tools
