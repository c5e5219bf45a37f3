#pragma once

// The patterns that Fuse looks for, and what they share. Each starts at the last node of its pattern and looks back, in
// fp32 only. Not fusing is always correct. So is fusing a node that something else reads too, since it then stays.

#include "backend/graph/expression.h"

namespace tare::patterns {

// The producer, if it is `op` in fp32 and does not clamp.
const Node* Match(const GraphEditor& editor, ValueId id, Op op);

// For a commutative operator: calls `attempt(a, b)`, and then `attempt(b, a)` if that gives nothing.
auto InEitherOrder(const Node& node, const auto& attempt) {
  auto result = attempt(node.inputs[0], node.inputs[1]);
  return result ? result : attempt(node.inputs[1], node.inputs[0]);
}

// A product, whatever order and grouping it was written in.
struct Factors {
  double coefficient = 1;
  std::vector<ValueId> above, below;

  // Opens up the products that only this one reads.
  static Factors Of(const GraphEditor& editor, ValueId id);
  static Factors Of(const GraphEditor& editor, const Node& product);

  // Removes one factor from `above`, if it is there.
  bool Take(ValueId id);
  Expr Times(Expr x) const;
};

bool IsProduct(const Graph& graph, const Node& node);

// These two take what they match out of the product.
std::optional<Expr> TakeNorm(GraphEditor& editor, Factors& product);
std::optional<Expr> TakeActivation(GraphEditor& editor, Factors& product);

std::optional<Expr> FuseNormBias(GraphEditor& editor, const Node& node);
std::optional<Expr> FuseRope(GraphEditor& editor, const Node& node);
std::optional<Expr> FuseAttention(GraphEditor& editor, const Node& node);

// Emits a node that stands for several.
Expr Fused(Op op, std::initializer_list<Expr> inputs, const Attributes& attributes = {});

}  // namespace tare::patterns
