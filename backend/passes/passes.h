#pragma once

// Rewrites that hold whichever engine runs the result. Exporters take attention, norms and RoPE apart into many small
// operators, and these passes put them together again, so that a model needs no new export to reach the fused kernels.
// A rewrite must be right at every input shape, and reads no weight. Each pass takes a validated graph with extents,
// and leaves one.

#include "backend/graph/editor.h"

namespace tare {

// Makes each operator on fp16 or bf16, whichever is `narrow`, compute in fp32 and round its result to nearest, as
// PyTorch does.
Status WidenArithmetic(Graph& graph, DataType narrow);

// Drops views that change nothing, merges chains of layouts, puts clamps into layers, and shares repeated work.
Status Simplify(Graph& graph);
std::optional<ValueId> SimplifyNode(GraphEditor& editor, const Node& node);

// Finds attention, norms, rotary embeddings and activations in a simplified graph, however an exporter spelled them.
Status Fuse(Graph& graph);

}  // namespace tare
