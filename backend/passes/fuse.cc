#include <cmath>

#include "backend/graph/tracing.h"
#include "backend/passes/passes.h"
#include "backend/passes/patterns.h"

namespace tare {
namespace patterns {
namespace {

constexpr int kDeepestProduct = 4;

void AddFactors(const GraphEditor& editor, const Node& product, bool inverted, int depth, Factors& factors) {
  for (size_t i = 0; i < 2; ++i) {
    const ValueId id = product.inputs[product.op == Op::kSquare ? 0 : i];
    const bool is_below = inverted != (product.op == Op::kDivide && i == 1);
    const Node* inner = editor.producer(id);
    if (const double number = UniformValue(editor, id).value_or(0); std::isnormal(number)) {
      factors.coefficient *= is_below ? 1 / number : number;
    } else if (inner != nullptr && IsProduct(editor.graph(), *inner) && editor.has_one_reader(id) &&
               product.op != Op::kSquare && depth < kDeepestProduct) {
      AddFactors(editor, *inner, is_below, depth + 1, factors);
    } else {
      (is_below ? factors.below : factors.above).push_back(id);
    }
  }
}

std::optional<Expr> FuseProduct(GraphEditor& editor, const Node& node) {
  Factors product = Factors::Of(editor, node);
  for (const auto take : {TakeNorm, TakeActivation}) {
    if (const std::optional<Expr> taken = take(editor, product)) return product.Times(*taken);
  }
  return std::nullopt;
}

}  // namespace

const Node* Match(const GraphEditor& editor, ValueId id, Op op) {
  const Node* node = editor.producer(id, op);
  return node != nullptr && editor.type(id) == DataType::kFp32 && node->limits == Limits() ? node : nullptr;
}

bool IsProduct(const Graph& graph, const Node& node) {
  return (node.op == Op::kMultiply || node.op == Op::kDivide || node.op == Op::kSquare) && node.limits == Limits() &&
         graph.output(node).type == DataType::kFp32;
}

Factors Factors::Of(const GraphEditor& editor, const Node& product) {
  Factors factors;
  AddFactors(editor, product, /*inverted=*/false, 0, factors);
  return factors;
}

Factors Factors::Of(const GraphEditor& editor, ValueId id) {
  const Node* node = editor.producer(id);
  return node != nullptr && IsProduct(editor.graph(), *node) ? Of(editor, *node) : Factors{.above = {id}};
}

bool Factors::Take(ValueId id) {
  const auto found = std::ranges::find(above, id);
  return found != above.end() && (above.erase(found), true);
}

Expr Factors::Times(Expr x) const {
  for (const ValueId id : above) x = x * Expr(x.editor(), id);
  for (const ValueId id : below) x = x / Expr(x.editor(), id);
  return x * coefficient;
}

Expr Fused(Op op, std::initializer_list<Expr> inputs, const Attributes& attributes) {
  const Expr result = Apply(op, inputs, attributes);
  result.editor().MarkFused(result.id());
  return result;
}

}  // namespace patterns

Status Fuse(Graph& graph) {
  using namespace patterns;
  // A product is matched whole, at its last node.
  std::vector<bool> is_factor(graph.values.size());
  for (const Node& node : graph.nodes) {
    if (!IsProduct(graph, node) || node.op == Op::kSquare) continue;
    for (const ValueId id : node.inputs) is_factor[id] = true;
  }
  return GraphEditor::Rewrite(graph, [&](GraphEditor& editor, const Node& node) -> std::optional<ValueId> {
    if (const std::optional<ValueId> simpler = SimplifyNode(editor, node)) return simpler;
    const ValueId output = node.outputs[0];
    if (editor.type(output) != DataType::kFp32 || node.limits != Limits()) return std::nullopt;
    const bool ends_product =
        IsProduct(graph, node) && output < is_factor.size() && !(is_factor[output] && editor.has_one_reader(output));
    std::optional<Expr> fused = ends_product ? FuseProduct(editor, node) : std::nullopt;
    for (const auto pattern : {FuseNormBias, FuseRope, FuseAttention}) {
      if (!fused) fused = pattern(editor, node);
    }
    if (!fused || !CanExpand(*fused, editor.extents(output))) return std::nullopt;
    return Expand(*fused, editor.extents(output)).id();
  });
}

}  // namespace tare
