#pragma once

#include "backend/engines/engine.h"

namespace tare::xnnpack {

// XNNPACK packs only while it creates a runtime. The job creates one for the node alone, and keeps the bytes.
std::optional<Job> PackingJob(const Graph& graph, const Node& node);

}  // namespace tare::xnnpack
