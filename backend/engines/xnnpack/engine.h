#pragma once

#include "backend/engines/engine.h"

namespace tare {

// Runs every operator that a payload can hold.
const Engine& XnnpackEngine();

}  // namespace tare
