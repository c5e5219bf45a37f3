// Rotary position embeddings, in the two ways that models write them.

#include "backend/graph/tracing.h"
#include "backend/passes/patterns.h"

namespace tare::patterns {
namespace {

bool JoinsTwoAlongLastAxis(const GraphEditor& editor, const Node& node) {
  return node.op == Op::kConcat && node.inputs.size() == 2 &&
         node.get<Axis>().index + 1 == editor.extents(node.outputs[0]).size();
}

// Whether both tables have a whole row for each row of x, or share one.
bool AreTablesFor(const Extents& x, const Extents& cosines, const Extents& sines) {
  bool fit = cosines == sines && cosines.size() <= x.size() && FromEnd(cosines, 1) == FromEnd(x, 1);
  for (size_t i = 2; i <= cosines.size(); ++i) fit &= FromEnd(cosines, i) == 1 || FromEnd(cosines, i) == FromEnd(x, i);
  return fit && FromEnd(x, 1).least() > 0;
}

bool AreSame(Expr a, Expr b) {
  const Origin first = Trace(a.editor(), a.id()), second = Trace(b.editor(), b.id());
  return first.base == second.base && first.layout == second.layout && a.shape() == b.shape();
}

// x cos + concat(-second half, first half) sin
std::optional<Expr> FuseSwappedHalves(GraphEditor& editor, const Node& plain, const Node& swapped) {
  return InEitherOrder(swapped, [&](ValueId halves, ValueId sines) -> std::optional<Expr> {
    const Node* concat = Match(editor, halves, Op::kConcat);
    if (concat == nullptr || !JoinsTwoAlongLastAxis(editor, *concat)) return std::nullopt;
    const Node* negation = Match(editor, concat->inputs[0], Op::kNegate);
    if (negation == nullptr) return std::nullopt;
    return InEitherOrder(plain, [&](ValueId id, ValueId cosines) -> std::optional<Expr> {
      const Expr x(editor, id);
      const std::optional<Size> half = ExactQuotient(FromEnd(x.shape(), 1), 2);
      if (!half || !AreTablesFor(x.shape(), editor.extents(cosines), editor.extents(sines)) ||
          !AreSame(Slice(x, x.rank() - 1, 0, *half), {editor, concat->inputs[1]}) ||
          !AreSame(Slice(x, x.rank() - 1, *half, *half), {editor, negation->inputs[0]})) {
        return std::nullopt;
      }
      return Fused(Op::kRope, {x, {editor, cosines}, {editor, sines}}, RopePairing());
    });
  });
}

bool Multiplies(const GraphEditor& editor, ValueId id, ValueId a, ValueId b) {
  const Node* product = Match(editor, id, Op::kMultiply);
  return product != nullptr && std::ranges::is_permutation(product->inputs, std::array{a, b});
}

// Two slices of one tensor, side by side in each row: element by element, or one after the other.
std::optional<Expr> Rejoin(Expr a, Expr b, bool interleaved) {
  const Origin first = Trace(a.editor(), a.id()), second = Trace(b.editor(), b.id());
  const Size half = FromEnd(a.shape(), 1);
  std::optional<Layout> layout = AsMatrices(first.layout, 1, half);
  if (!layout || first.base != second.base || first.layout.strides != second.layout.strides) return std::nullopt;
  const size_t last = layout->strides.size() - 1;
  layout->strides[last - 1] = {2, second.layout.offset - first.layout.offset};
  if (interleaved) std::swap(layout->strides[last - 1], layout->strides[last]);
  return Rearrange({a.editor(), first.base}, *layout, a.shape().Spliced(a.rank() - 1, a.rank(), {half * 2}));
}

// concat(a cos - b sin, a sin + b cos). Interleaved, the two are joined along a new axis.
std::optional<Expr> FusePairs(GraphEditor& editor, const Node& concat) {
  const Node* difference = Match(editor, SkipReshapes(editor, concat.inputs[0]), Op::kSubtract);
  const Node* sum = Match(editor, SkipReshapes(editor, concat.inputs[1]), Op::kAdd);
  if (difference == nullptr || sum == nullptr) return std::nullopt;
  const Node* a_cos = Match(editor, difference->inputs[0], Op::kMultiply);
  const Node* b_sin = Match(editor, difference->inputs[1], Op::kMultiply);
  const Extents shape = editor.extents(difference->outputs[0]), part = editor.extents(concat.inputs[0]);
  const bool interleaved = FromEnd(part, 1) == 1;
  if (a_cos == nullptr || b_sin == nullptr || (!interleaved && FromEnd(part, 1) != FromEnd(shape, 1))) return {};

  return InEitherOrder(*a_cos, [&](ValueId a, ValueId cosines) {
    return InEitherOrder(*b_sin, [&](ValueId b, ValueId sines) -> std::optional<Expr> {
      const bool rotates = InEitherOrder(*sum, [&](ValueId first, ValueId second) {
        return Multiplies(editor, first, a, sines) && Multiplies(editor, second, b, cosines);
      });
      if (!rotates || editor.extents(a) != shape || editor.extents(b) != shape ||
          !AreTablesFor(shape, editor.extents(cosines), editor.extents(sines))) {
        return std::nullopt;
      }
      const std::optional<Expr> x = Rejoin({editor, a}, {editor, b}, interleaved);
      if (!x) return std::nullopt;
      return Reshape(Fused(Op::kRope, {*x, {editor, cosines}, {editor, sines}}, RopePairing{interleaved}),
                     editor.extents(concat.outputs[0]));
    });
  });
}

}  // namespace

std::optional<Expr> FuseRope(GraphEditor& editor, const Node& node) {
  if (JoinsTwoAlongLastAxis(editor, node)) return FusePairs(editor, node);
  if (node.op != Op::kAdd) return std::nullopt;
  return InEitherOrder(node, [&](ValueId a, ValueId b) -> std::optional<Expr> {
    const Node *plain = Match(editor, a, Op::kMultiply), *swapped = Match(editor, b, Op::kMultiply);
    return plain != nullptr && swapped != nullptr ? FuseSwappedHalves(editor, *plain, *swapped) : std::nullopt;
  });
}

}  // namespace tare::patterns
