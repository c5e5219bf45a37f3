// x times a gate on a polynomial in x: SiLU, and GELU in its exact and its tanh form.

#include <cmath>
#include <numbers>

#include "backend/graph/tracing.h"
#include "backend/passes/patterns.h"

namespace tare::patterns {
namespace {

using Cubic = std::array<double, 4>;  // by power

std::optional<Cubic> Multiplied(const Cubic& a, const Cubic& b) {
  Cubic product{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= product.size()) return std::nullopt;
      product[i + j] += a[i] * b[j];
    }
  }
  return product;
}

std::optional<Cubic> AsCubic(const GraphEditor& editor, ValueId id, ValueId x, int depth = 6) {
  if (id == x) return Cubic{0, 1};
  if (const std::optional<double> number = UniformValue(editor, id)) return Cubic{*number};
  const Node* node = editor.producer(id);
  if (depth == 0 || node == nullptr || (!IsProduct(editor.graph(), *node) && !Match(editor, id, Op::kAdd))) return {};
  std::optional<Cubic> a = AsCubic(editor, node->inputs.front(), x, depth - 1);
  const std::optional<Cubic> b = a ? AsCubic(editor, node->inputs.back(), x, depth - 1) : std::nullopt;
  if (!b) return std::nullopt;
  if (node->op == Op::kDivide) return *b == Cubic{(*b)[0]} ? Multiplied(*a, {1 / (*b)[0]}) : std::nullopt;
  if (node->op != Op::kAdd) return Multiplied(*a, *b);
  std::ranges::transform(*a, *b, a->begin(), std::plus());
  return a;
}

struct Activation {
  Op op;
  Op curve;
  double lift;  // the gate is lift + curve(argument)
  Cubic argument;
  double scale;  // x * gate = scale * op(x)
};

constexpr double kTanhSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr Activation kActivations[] = {
    {Op::kSilu, Op::kSigmoid, 0, {0, 1}, 1},
    {Op::kGelu, Op::kErf, 1, {0, 1 / std::numbers::sqrt2}, 2},
    {Op::kApproxGelu, Op::kTanh, 1, {0, kTanhSlope, 0, 0.044715 * kTanhSlope}, 2},
};

const Node* CurveOf(const GraphEditor& editor, ValueId gate, const Activation& activation) {
  if (activation.lift == 0) return Match(editor, gate, activation.curve);
  const Node* sum = Match(editor, gate, Op::kAdd);
  return sum == nullptr ? nullptr : InEitherOrder(*sum, [&](ValueId a, ValueId b) {
    return UniformValue(editor, a) == activation.lift ? Match(editor, b, activation.curve) : nullptr;
  });
}

// Models write their constants to about six digits.
bool IsNear(const std::optional<Cubic>& found, const Cubic& wanted) {
  static constexpr double kRelativeTolerance = 5e-6;
  return found && std::ranges::equal(*found, wanted,
                                     [](double a, double b) { return std::abs(a - b) <= kRelativeTolerance * b; });
}

}  // namespace

std::optional<Expr> TakeActivation(GraphEditor& editor, Factors& product) {
  const std::vector<ValueId> factors = product.above;
  for (const Activation& activation : kActivations) {
    for (const ValueId gate : factors) {
      const Node* curve = CurveOf(editor, gate, activation);
      for (size_t i = 0; curve != nullptr && i < factors.size(); ++i) {
        if (!IsNear(AsCubic(editor, curve->inputs[0], factors[i]), activation.argument)) continue;
        product.Take(gate);
        product.Take(factors[i]);
        product.coefficient *= activation.scale;
        return Fused(activation.op, {{editor, factors[i]}});
      }
    }
  }
  return std::nullopt;
}

}  // namespace tare::patterns
