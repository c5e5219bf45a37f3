// softmax(query key^T, scaled and masked in any order) value, with any reshapes that keep the matrices whole.

#include <cmath>

#include "backend/graph/tracing.h"
#include "backend/passes/patterns.h"

namespace tare::patterns {
namespace {

constexpr double kMinusInfinity = -std::numeric_limits<double>::infinity();

// The other operand, if `id` says where that equals `number`.
std::optional<ValueId> ComparedWith(const GraphEditor& editor, ValueId id, double number) {
  const Node* equal = editor.producer(id, Op::kEqual);
  if (equal == nullptr || UniformValue(editor, equal->inputs[1]) != number) return std::nullopt;
  return equal->inputs[0];
}

// Whether `id` is true for just the rows of `scores` that are all minus infinity: not any(not (scores == -inf)).
bool FindsMaskedRows(const GraphEditor& editor, ValueId id, ValueId scores) {
  const std::optional<ValueId> has_key = ComparedWith(editor, id, 0);
  const Node* any = has_key ? editor.producer(*has_key, Op::kReduceMax) : nullptr;
  if (any == nullptr || any->get<Axis>().index + 1 != editor.extents(scores).size()) return false;
  const std::optional<ValueId> is_masked = ComparedWith(editor, any->inputs[0], 0);
  return is_masked && editor.extents(*is_masked) == editor.extents(scores) &&
         ComparedWith(editor, *is_masked, kMinusInfinity) == scores;
}

// The factor, if the node multiplies or divides its input at `*position` by a positive number.
std::optional<double> ScaleOf(const GraphEditor& editor, const Node& node, size_t* position) {
  if (!IsProduct(editor.graph(), node) || node.op == Op::kSquare) return std::nullopt;
  for (*position = 0; *position < (node.op == Op::kDivide ? 1 : 2); ++*position) {
    const std::optional<double> number = UniformValue(editor, node.inputs[1 - *position]);
    if (!number || !std::isnormal(*number) || *number < 0) continue;
    if (ElementCount(editor.extents(node.inputs[*position])) != ElementCount(editor.extents(node.outputs[0]))) continue;
    return node.op == Op::kDivide ? 1 / *number : *number;
  }
  return std::nullopt;
}

class AttentionMatcher {
 public:
  AttentionMatcher(GraphEditor& editor, const Node& last) : editor_(editor), last_(last) {
    const Extents output = editor.extents(last.outputs[0]);
    stack_ = {ElementCount(output.Part(0, output.size() - 2)), FromEnd(output, 2),
              FromEnd(editor.extents(last.inputs[0]), 1)};
  }

  std::optional<Expr> Fuse() {
    const Node* softmax = MatchSoftmax(last_.inputs[0]);
    const std::optional<Scores> scores =
        softmax != nullptr ? MatchScores(softmax->inputs[0], kMostStages) : std::nullopt;
    if (!scores || !HasSteadyBatch(*scores->product) || !HasSteadyBatch(last_)) return std::nullopt;
    double scale = scores->scale;
    const Expr query = WithoutScale(Operand(*scores->product, 0), scale);
    const Expr key = SwapAxes(WithoutScale(Operand(*scores->product, 1), scale), 1, 2);
    std::vector<ValueId> inputs = {query.id(), key.id(), Operand(last_, 1).id()};
    for (const Mask& mask : scores->masks) {
      params_.replacing_masks |= (mask.replaces ? 1 : 0) << (inputs.size() - params_.first_mask());
      inputs.push_back(Reshape(Expand(mask.values, mask.shape), stack_).id());
    }
    params_.scale = static_cast<float>(scale);
    params_.heads = CountHeads(editor_.extents(softmax->outputs[0]), query);
    const Expr attended(editor_, editor_.Emit(Op::kTiledAttention, std::move(inputs), params_));
    editor_.MarkFused(attended.id());
    // Most models now swap heads and tokens back, which cancels this.
    return Reshape(SwapAxes(attended, 1, 2), editor_.extents(last_.outputs[0]));
  }

 private:
  static constexpr int kMostStages = 6;

  struct Mask {
    Expr values;
    Extents shape;  // that it is broadcast to
    bool replaces;
  };
  struct Scores {
    const Node* product;
    double scale = 1;
    std::vector<Mask> masks;  // in the order that they apply
  };

  bool HoldsScores(ValueId id) const {
    const Extents extents = editor_.extents(id);
    return FromEnd(extents, 1) == stack_[2] && FromEnd(extents, 2) == stack_[1] &&
           ElementCount(extents) == ElementCount(stack_);
  }

  const Node* MatchSoftmax(ValueId weights) {
    if (!HoldsScores(weights)) return nullptr;
    weights = SkipReshapes(editor_, weights);
    // If the weights are wanted too, they are computed anyway.
    if (!HoldsScores(weights) || !editor_.has_one_reader(weights)) return nullptr;
    const Node* select = Match(editor_, weights, Op::kSelect);
    const Node* softmax = Match(editor_, select != nullptr ? select->inputs[2] : weights, Op::kSoftmax);
    if (softmax == nullptr || select == nullptr) return softmax;
    params_.zero_masked_rows = true;
    const bool is_safe_softmax = HoldsScores(select->inputs[2]) && UniformValue(editor_, select->inputs[1]) == 0 &&
                                 FindsMaskedRows(editor_, select->inputs[0], softmax->inputs[0]);
    return is_safe_softmax ? softmax : nullptr;
  }

  std::optional<Scores> MatchScores(ValueId id, int stages) {
    if (stages == 0 || !HoldsScores(id)) return std::nullopt;
    id = SkipReshapes(editor_, id);
    const Node* node = editor_.producer(id);
    if (node == nullptr || !HoldsScores(id) || Match(editor_, id, node->op) == nullptr) return std::nullopt;
    if (node->op == Op::kBatchMatmul && editor_.type(node->inputs[0]) == DataType::kFp32) return Scores{node};
    if (node->op == Op::kAdd) {
      return InEitherOrder(*node, [&](ValueId scores, ValueId mask) {
        return Masked(MatchScores(scores, stages - 1), {{editor_, mask}, editor_.extents(id), false});
      });
    }
    if (node->op == Op::kSelect) return MatchMaskedFill(*node, stages);
    size_t position = 0;
    const std::optional<double> scale = ScaleOf(editor_, *node, &position);
    std::optional<Scores> scores = scale ? MatchScores(node->inputs[position], stages - 1) : std::nullopt;
    if (!scores) return std::nullopt;
    scores->scale *= *scale;
    for (Mask& mask : scores->masks) mask.values = mask.values * *scale;
    return scores;
  }

  std::optional<Scores> MatchMaskedFill(const Node& select, int stages) {
    for (const size_t kept : {1, 2}) {
      const std::optional<double> fill = UniformValue(editor_, select.inputs[3 - kept]);
      // In a mask, 0 stands for a score that is kept, and no scale may round the fill to that.
      if (!fill || !(*fill <= -1)) continue;
      const Expr condition(editor_, select.inputs[0]), scores(editor_, select.inputs[kept]);
      const Expr values = Where(condition, scores.Like(kept == 1 ? 0 : *fill), scores.Like(kept == 1 ? *fill : 0));
      return Masked(MatchScores(scores.id(), stages - 1), {values, editor_.extents(select.outputs[0]), true});
    }
    return std::nullopt;
  }

  static std::optional<Scores> Masked(std::optional<Scores> scores, const Mask& mask) {
    if (!scores || scores->masks.size() == AttentionParams::kMaxMasks || !CanExpand(mask.values, mask.shape))
      return std::nullopt;
    scores->masks.push_back(mask);
    return scores;
  }

  // The shape that one side of a product is broadcast to.
  Extents Stacked(const Node& product, Expr side) const {
    const Extents output = editor_.extents(product.outputs[0]);
    return output.Spliced(output.size() - 2, output.size(), {FromEnd(side.shape(), 2), FromEnd(side.shape(), 1)});
  }

  bool HasSteadyBatch(const Node& product) const {
    return std::ranges::all_of(product.inputs, [&](ValueId id) {
      return CanExpand({editor_, id}, Stacked(product, {editor_, id}));
    });
  }

  // One side of a product, as a stack with a matrix for each of the output's.
  Expr Operand(const Node& product, size_t position) const {
    Expr x(editor_, product.inputs[position]);
    if (position == 1 && product.get<Product>().transposed) x = SwapAxes(x, x.rank() - 2, x.rank() - 1);
    return Reshape(Expand(x, Stacked(product, x)), {stack_[0], FromEnd(x.shape(), 2), FromEnd(x.shape(), 1)});
  }

  Expr WithoutScale(Expr x, double& scale) const {
    for (int i = 0; i < kMostStages; ++i) {
      const Origin origin = Trace(editor_, x.id());
      const Node* node = editor_.producer(origin.base);
      size_t position = 0;
      const std::optional<double> factor = node != nullptr ? ScaleOf(editor_, *node, &position) : std::nullopt;
      if (!factor) break;
      scale *= *factor;
      x = Rearrange({editor_, node->inputs[position]}, origin.layout, x.shape());
    }
    return x;
  }

  // A guess, which decides only the order of the output in memory.
  uint32_t CountHeads(const Extents& scores, Expr query) const {
    Size heads = FromEnd(scores, 3);
    const std::optional<Layout> layout =
        AsMatrices(Trace(editor_, query.id()).layout, query.extent(1), query.extent(2));
    if (scores.size() < 4 && layout && layout->strides.size() > 2)
      heads = layout->strides[layout->strides.size() - 3].extent;
    return heads.is_number() && heads.number() <= INT32_MAX && ExactQuotient(stack_[0], heads) ? heads.number() : 1;
  }

  GraphEditor& editor_;
  const Node& last_;  // the product with the values
  Extents stack_;     // of the scores: matrices, queries, keys
  AttentionParams params_;
};

}  // namespace

std::optional<Expr> FuseAttention(GraphEditor& editor, const Node& node) {
  if (node.op != Op::kBatchMatmul || editor.type(node.inputs[0]) != DataType::kFp32) return std::nullopt;
  if (editor.extents(node.inputs[0]).size() < 2 || editor.extents(node.inputs[1]).size() < 2) return std::nullopt;
  return AttentionMatcher(editor, node).Fuse();
}

}  // namespace tare::patterns
