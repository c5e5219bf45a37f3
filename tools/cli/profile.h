#pragma once

// `tare bench --profile`. Its figures are those of the C API.

#include <string>
#include <vector>

#include "tools/cli/app.h"

namespace tare::tools {

// Repeats of one piece of work, such as a prompt or a token. A repeat may take several runs of the session.
class Profile {
 public:
  explicit Profile(std::string name) : name_(std::move(name)) {}

  void BeginRepeat();
  // Adds the session's last run to the present repeat. The session must outlive this.
  void AddRun(const tare_session* session);

  const std::string& name() const { return name_; }
  // Medians over the repeats, with the shapes of the last run.
  Json Summarize() const;
  // Appends the last repeat as Chrome's trace events, on a track of its own. Returns the time at which it ends.
  uint64_t AppendTrace(size_t track, uint64_t start_nanoseconds, Json& events) const;

 private:
  // A tare_timing that outlasts the next run.
  struct Timing {
    const char *nodes, *kind, *engine;
    uint64_t start_nanoseconds, nanoseconds;
    std::vector<tare_operand> inputs, outputs;
  };
  // In nanoseconds, each summed over the repeat's runs.
  struct Repeat {
    std::vector<uint64_t> by_node, by_kind;
  };

  std::string name_;
  std::vector<Repeat> repeats_;
  std::vector<std::vector<Timing>> last_runs_;  // of the last repeat
  std::vector<tare_kind_timing> kinds_;
};

// Writes the trace, and prints the profiles. `report` says what was run.
Status ReportProfiles(std::span<const Profile> profiles, Json report, const LoadReport& loaded, const ModelFlags& model,
                      const LoadFlags& load, const BenchFlags& flags);

// Of a model that takes arrays.
Status ProfileModel(const ModelFlags& model, const LoadFlags& load, const BenchFlags& flags);

}  // namespace tare::tools
