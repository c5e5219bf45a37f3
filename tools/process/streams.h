#pragma once

#include "backend/base/status.h"

namespace tare::tools {

// Gives the number of each closed standard stream to a file that refuses to be used as it, so that no other file gets
// the number. Call it first in main.
Status OccupyClosedStreams();

// Fails if anything printed so far did not arrive.
Status FlushStandardOutput();

}  // namespace tare::tools
