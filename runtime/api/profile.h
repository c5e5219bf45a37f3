#pragma once

#include <deque>
#include <string>
#include <vector>

#include "backend/compiler/executable.h"
#include "tare/tare.h"

namespace tare::api {

// The times of an executable's last run, by step and by kind of operator. Empty unless it was compiled for profiling.
// Callers hold pointers into this, so nothing in it moves after construction.
class Profile {
 public:
  explicit Profile(const Executable& executable);
  Profile(const Profile&) = delete;

  // After a run. Allocates nothing.
  void Record(const Executable& executable);
  // Clears the times, and has later runs add to them.
  void BeginSums();

  const std::vector<tare_timing>& timings() const { return timings_; }
  const std::vector<tare_kind_timing>& kinds() const { return kinds_; }

 private:
  struct Step {
    std::string nodes, engine, kind;
    size_t kind_index = 0;
    std::vector<ValueId> values;  // inputs, then outputs
    std::vector<tare_operand> operands;
  };

  bool sums_ = false;
  std::deque<Step> steps_;
  std::vector<tare_timing> timings_;
  std::vector<tare_kind_timing> kinds_;
};

}  // namespace tare::api
