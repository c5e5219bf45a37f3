#pragma once

#include <xnnpack.h>

#include <span>

#include "backend/graph/graph.h"

namespace tare::xnnpack {

bool IsElementwiseOperator(Op op);

// Makes the xnn_define_ call that stands for a node. `inputs` and `outputs` are XNNPACK's ids.
xnn_status DefineOperator(xnn_subgraph_t subgraph, const Graph& graph, const Node& node,
                          std::span<const uint32_t> inputs, std::span<const uint32_t> outputs);

}  // namespace tare::xnnpack
