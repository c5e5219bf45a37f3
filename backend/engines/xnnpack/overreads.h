#pragma once

// XNNPACK's kernels finish a run of elements that does not fill a vector by loading a whole one. Where the run is a
// tensor's last, that load passes the tensor's end, which faults at a page's edge or under Arm's memory tagging.
// Most tensors have no such tail, and so need no padded copy.

#include <span>

#include "backend/graph/graph.h"

namespace tare::xnnpack {

// Whether a node may load past the end of one of its inputs or outputs. `shapes` is indexed by ValueId.
bool ReadsPastEnd(const Graph& graph, const Node& node, ValueId operand, std::span<const Shape> shapes);

// Whether XNNPACK's packer may load past the end of these weights.
bool PackerReadsPastEnd(const Value& weights);

}  // namespace tare::xnnpack
