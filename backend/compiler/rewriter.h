#pragma once

#include <functional>
#include <vector>

#include "backend/graph/graph.h"

namespace tare {

// Writes the nodes that replace one node. Their values are added to the graph.
class Rewriter {
 public:
  using Sink = std::function<void(Node)>;

  Rewriter(Graph& graph, const Node& replaced, Sink sink)
      : graph_(graph), replaced_(replaced), sink_(std::move(sink)) {}

  const Node& replaced() const { return replaced_; }
  // A copy, since adding values moves the graph's.
  Value value(ValueId id) const { return graph_.values[id]; }
  Value input(size_t position) const { return value(replaced_.inputs[position]); }
  Value output() const { return value(replaced_.outputs[0]); }

  ValueId AddValue(const Value& value) { return graph_.AddValue(value); }
  // An fp32 constant of shape [1, ..., 1].
  ValueId Scalar(float number, size_t rank = 1);

  // The result is typed like the first input, unless `like` is given.
  ValueId Emit(Op op, std::vector<ValueId> inputs, const Attributes& attributes = {}, const Value* like = nullptr);
  ValueId ToFp32(ValueId id);
  // Ends the replacement: its last node writes the replaced node's output, within that node's limits.
  void Finish(Op op, std::vector<ValueId> inputs, const Attributes& attributes = {});

 private:
  Graph& graph_;
  const Node& replaced_;
  Sink sink_;
};

}  // namespace tare
