#pragma once

#include "backend/engines/engine.h"

namespace tare {

// Runs every operator that survives lowering.
const Engine& XnnpackEngine();

}  // namespace tare
