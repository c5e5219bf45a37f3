// Moves a panel's codes between kLineOrder and the order of an Arm set, in place. Any CPU can do either.
#pragma once

#include "kernels/layout.h"

namespace tare::kernels {

// Both leave the panel as it is if `order` has no columns.
void MoveIntoColumns(const CodeOrder& order, const WeightShape& shape, std::byte* panel);
void MoveIntoLines(const CodeOrder& order, const WeightShape& shape, std::byte* panel);

}  // namespace tare::kernels
