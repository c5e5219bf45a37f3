// Operators that make and check positions.

#include <cmath>

#include "backend/engines/native/steps.h"

namespace tare::native {

Status RunRange(const Operands& operands) {
  const auto& range = operands.node.get<RangeParams>();
  uint64_t next = range.start.In(operands.sizes);
  for (uint64_t& element : operands.output().As<uint64_t>()) {
    element = next;
    next += range.step.In(operands.sizes);
  }
  return {};
}

Status RunWrapIndex(const Operands& operands) {
  const auto& limit = operands.node.get<IndexLimit>();
  const int64_t extent = limit.extent.In(operands.sizes);
  int64_t* wrapped = operands.output().As<int64_t>().data();
  for (const int64_t index : operands.input(0).As<const int64_t>()) {
    if (index >= extent || index < (limit.from_end ? -extent : 0)) {
      return BadArgument("index ", index, " is out of range for an axis of ", extent);
    }
    *wrapped++ = index < 0 ? index + extent : index;
  }
  return {};
}

// The angle is rounded to fp32, as it was in training.
Status RunRotaryTable(const Operands& operands) {
  const std::span<const float> frequencies = operands.input(1).As<const float>();
  float* row = operands.output().As<float>().data();
  for (const int32_t position : operands.input(0).As<const int32_t>()) {
    for (size_t i = 0; i < frequencies.size(); ++i) {
      const float angle = static_cast<float>(position) * frequencies[i];
      row[i] = std::cos(angle);
      row[frequencies.size() + i] = std::sin(angle);
    }
    row += 2 * frequencies.size();
  }
  return {};
}

}  // namespace tare::native
