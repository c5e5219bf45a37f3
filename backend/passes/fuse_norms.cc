// x / sqrt(mean(x^2) + epsilon) * weights is an RMS norm, and a layer norm if x has had its mean taken out.

#include <cmath>

#include "backend/graph/tracing.h"
#include "backend/passes/patterns.h"

namespace tare::patterns {
namespace {

// What `id` is the mean of, along the last axis.
std::optional<ValueId> MeanOf(const GraphEditor& editor, ValueId id) {
  const Factors product = Factors::Of(editor, id);
  if (product.above.size() != 1 || !product.below.empty()) return std::nullopt;
  const Node* sum = Match(editor, product.above[0], Op::kReduceSum);
  const Node* reduction = sum != nullptr ? sum : Match(editor, product.above[0], Op::kReduceMean);
  if (reduction == nullptr) return std::nullopt;
  const Extents extents = editor.extents(reduction->inputs[0]);
  const Size divisor = sum != nullptr ? FromEnd(extents, 1) : 1;
  const bool is_mean =
      divisor.is_number() && std::abs(product.coefficient * static_cast<double>(divisor.number()) - 1) < 1e-6;
  if (!is_mean || reduction->get<Axis>().index + 1 != extents.size()) return std::nullopt;
  return reduction->inputs[0];
}

struct MeanSquare {
  ValueId x;
  float epsilon;
};

std::optional<MeanSquare> MatchMeanSquare(const GraphEditor& editor, ValueId id) {
  const auto with_epsilon = [&](ValueId mean, std::optional<double> epsilon) -> std::optional<MeanSquare> {
    const std::optional<ValueId> squares = MeanOf(editor, mean);
    if (!squares || !epsilon || !std::isfinite(*epsilon) || *epsilon < 0) return std::nullopt;
    const auto [coefficient, above, below] = Factors::Of(editor, *squares);
    if (coefficient != 1 || above.size() != 2 || above[0] != above[1] || !below.empty()) return std::nullopt;
    const bool same_rows = editor.extents(id).size() == editor.extents(above[0]).size() &&
                           editor.extents(*squares) == editor.extents(above[0]);
    return same_rows ? std::optional(MeanSquare{above[0], static_cast<float>(*epsilon)}) : std::nullopt;
  };
  const Node* sum = Match(editor, id, Op::kAdd);
  if (sum == nullptr) return with_epsilon(id, 0);
  return InEitherOrder(*sum, [&](ValueId a, ValueId b) { return with_epsilon(a, UniformValue(editor, b)); });
}

// Takes x and the root that divides it.
std::optional<MeanSquare> TakeNormalized(const GraphEditor& editor, Factors& product) {
  for (const auto& [factors, op] : {std::pair(&product.above, Op::kRsqrt), std::pair(&product.below, Op::kSqrt)}) {
    for (const ValueId id : std::vector(*factors)) {
      const Node* root = Match(editor, id, op);
      const std::optional<MeanSquare> found = root != nullptr ? MatchMeanSquare(editor, root->inputs[0]) : std::nullopt;
      if (!found || FromEnd(editor.extents(found->x), 1).least() == 0 || !product.Take(found->x)) continue;
      factors->erase(std::ranges::find(*factors, id));
      return found;
    }
  }
  return std::nullopt;
}

bool IsRowOf(const GraphEditor& editor, ValueId id, Size width) {
  return FromEnd(editor.extents(id), 1) == width && ElementCount(editor.extents(id)) == width;
}

}  // namespace

std::optional<Expr> TakeNorm(GraphEditor& editor, Factors& product) {
  const std::optional<MeanSquare> found = TakeNormalized(editor, product);
  if (!found) return std::nullopt;
  const Expr x(editor, found->x);
  const Size width = FromEnd(x.shape(), 1);
  const auto row = std::ranges::find_if(product.above, [&](ValueId id) { return IsRowOf(editor, id, width); });
  const Expr weights = row != product.above.end() ? Flatten({editor, *row}) : Expand(x.Like(1), {width});
  if (row != product.above.end()) product.above.erase(row);

  const Node* centring = Match(editor, x.id(), Op::kSubtract);
  if (centring == nullptr || MeanOf(editor, centring->inputs[1]) != centring->inputs[0]) {
    return Fused(Op::kRmsNorm, {x, weights}, Norm{found->epsilon});
  }
  return Fused(Op::kLayerNorm, {{editor, centring->inputs[0]}, weights, Expand(x.Like(0), {width})},
               Norm{found->epsilon});
}

std::optional<Expr> FuseNormBias(GraphEditor& editor, const Node& node) {
  if (node.op != Op::kAdd) return std::nullopt;
  return InEitherOrder(node, [&](ValueId normed, ValueId bias) -> std::optional<Expr> {
    const Node* norm = Match(editor, normed, Op::kLayerNorm);
    if (norm == nullptr || !editor.has_one_reader(normed) || UniformValue(editor, norm->inputs[2]) != 0 ||
        !IsRowOf(editor, bias, FromEnd(editor.extents(normed), 1))) {
      return std::nullopt;
    }
    return Fused(Op::kLayerNorm, {{editor, norm->inputs[0]}, {editor, norm->inputs[1]}, Flatten({editor, bias})},
                 norm->attributes);
  });
}

}  // namespace tare::patterns
