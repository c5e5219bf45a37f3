#include "runtime/executorch/trace.h"

#include <executorch/runtime/core/event_tracer_hooks_delegate.h>
#include <executorch/runtime/platform/platform.h>

#include <map>

namespace tare::executorch_host {

Trace::Trace(const Executable& executable) {
  std::map<std::string, int> counts;
  for (size_t i = 0; i < executable.step_times().size(); ++i) {
    const StepPlan& step = executable.steps()[i];
    const std::string kind = Concat(KindOf(executable.graph(), step), " (", step.engine->name(), ")");
    names_.push_back(Concat(kind, " #", ++counts[kind]));
  }
}

void Trace::Log(const Executable& executable, et_timestamp_t start, executorch::runtime::EventTracer* tracer) const {
  constexpr auto kNamedOnly = static_cast<executorch::runtime::DebugHandle>(-1);
  const et_tick_ratio_t tick = executorch::runtime::pal_ticks_to_ns_multiplier();
  for (size_t i = 0; i < names_.size(); ++i) {
    const et_timestamp_t end = start + executable.step_times()[i].count() * tick.denominator / tick.numerator;
    executorch::runtime::event_tracer_log_profiling_delegate(tracer, names_[i].c_str(), kNamedOnly, start, end);
    start = end;
  }
}

}  // namespace tare::executorch_host
