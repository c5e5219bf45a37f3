#pragma once

// What the steps that keep a state have in common.

#include "backend/engines/native/steps.h"

namespace tare::native {

// The step's state from an earlier binding, or else a new one.
template <typename State, typename... Arguments>
State& StateOf(const StepContext& context, const Arguments&... arguments) {
  if (*context.state == nullptr) *context.state = std::make_unique<State>(arguments...);
  return static_cast<State&>(**context.state);
}

// A run may go on where the last one ended, at `reached`, or go back and replace what followed.
inline Result<size_t> FirstPosition(std::span<const int32_t> positions, size_t reached) {
  const auto start = static_cast<size_t>(positions[0]);
  if (start > reached) return BadArgument("the first position is ", positions[0], ", but must be from 0 to ", reached);
  for (size_t i = 0; i < positions.size(); ++i) {
    if (static_cast<size_t>(positions[i]) != start + i) return BadArgument("positions must count up by one");
  }
  return start;
}

inline Status CannotResume(size_t start, size_t earlier_start) {
  return BadArgument("the state for position ", start, " is no longer kept; start from position ", earlier_start);
}

}  // namespace tare::native
