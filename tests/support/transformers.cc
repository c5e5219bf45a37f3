#include "tests/support/transformers.h"

#include <cfloat>
#include <cmath>
#include <numbers>

namespace tare::test {
namespace {

class Speller {
 public:
  Speller(GraphDraft& draft, const TransformerShape& shape) : draft_(draft), shape_(shape) {}

  Expr Layer(Expr x) {
    x = x + Project(Attend(Norm(x)), shape_.width());
    const Expr normed = Norm(x);
    return x + Project(Product({Activate(Project(normed, 48)), Project(normed, 48)}), shape_.width());
  }

 private:
  // In any order.
  Expr Product(std::vector<Expr> factors) {
    while (factors.size() > 1) {
      std::swap(factors[draft_.Pick(factors.size())], factors.back());
      const Expr last = factors.back();
      factors.pop_back();
      Expr& other = factors[draft_.Pick(factors.size())];
      other = draft_.Pick(2) == 0 ? other * last : last * other;
    }
    return factors[0];
  }
  Expr Sum(Expr a, Expr b) { return draft_.Pick(2) == 0 ? a + b : b + a; }

  Expr Project(Expr x, size_t width) {
    const auto depth = static_cast<size_t>(FromEnd(x.shape(), 1).number());
    const Expr weights = draft_.Weights({width, depth}, 1.5F / std::sqrt(static_cast<float>(depth)));
    return Apply(Op::kLinear, {x, weights});
  }

  Expr Mean(Expr x) {
    return draft_.Pick(2) == 0 ? Reduce(Op::kReduceMean, x, 2)
                               : Reduce(Op::kReduceSum, x, 2) / static_cast<double>(shape_.width());
  }

  Expr Norm(Expr x) {
    const bool centres = draft_.Pick(2) == 0;
    if (centres) x = x - Mean(x);
    const Expr power = Sum(Mean(draft_.Pick(2) == 0 ? x * x : Apply(Op::kSquare, {x})), x.Like(1e-3));
    const Expr weights = draft_.Weights({shape_.width()}) + 1;
    const Expr scaled = draft_.Pick(2) == 0 ? Product({x, Apply(Op::kRsqrt, {power}), weights})
                                            : Product({x / Apply(Op::kSqrt, {power}), weights});
    return centres ? Sum(scaled, draft_.Weights({shape_.width()})) : scaled;
  }

  Expr Activate(Expr x) {
    const size_t kind = draft_.Pick(3);
    if (kind == 0) return Product({x, Apply(Op::kSigmoid, {x})});
    const Expr curve = kind == 1 ? Apply(Op::kErf, {x / std::numbers::sqrt2})
                                 : Apply(Op::kTanh, {Sum(x, Product({x, x, x, x.Like(0.044715)})) * 0.7978845608});
    return Product({x, x.Like(0.5), Sum(curve, x.Like(1))});
  }

  // x is [batch, tokens, heads, head size].
  Expr Rotate(Expr x, size_t style) {
    const size_t half = shape_.head_size / 2;
    const auto table = [&] {
      return Slice(draft_.Weights({shape_.most_tokens, 1, style == 0 ? 2 * half : half}), 0, 0, x.extent(1));
    };
    const Expr cosines = table(), sines = table();
    const Expr a = Slice(x, 3, 0, half, style == 2 ? 2 : 1),
               b = Slice(x, 3, style == 2 ? 1 : half, half, style == 2 ? 2 : 1);
    if (style == 0) return Sum(Product({x, cosines}), Product({Concatenate({Apply(Op::kNegate, {b}), a}, 3), sines}));
    const Expr first = Product({a, cosines}) - Product({b, sines}),
               second = Sum(Product({a, sines}), Product({b, cosines}));
    if (style == 1) return Concatenate({first, second}, 3);
    return Reshape(Concatenate({MergeAxes(first, 4, 4), MergeAxes(second, 4, 4)}, 4), x.shape());
  }

  // To [batch, heads, tokens, head size].
  Expr ByHead(Expr x) const {
    const Expr own = MergeAxes(SwapAxes(x, 1, 2), 2, 2);
    return MergeAxes(Expand(own, own.shape().Spliced(2, 3, {Size(shape_.heads) / x.extent(2)})), 1, 3);
  }

  Expr Multiply(Expr a, Expr b) {
    if (draft_.Pick(2) == 0) return Apply(Op::kBatchMatmul, {a, b});
    const Expr flat = Apply(Op::kBatchMatmul, {MergeAxes(a, 0, 2), MergeAxes(b, 0, 2)});
    return Reshape(flat, a.shape().Spliced(3, 4, {b.extent(3)}));
  }

  // With `hides_rows`, the first query sees no key at all.
  Expr Mask(Expr scores, bool hides_rows) {
    const Size tokens = scores.extent(3);
    const Expr keys = Range(draft_.editor, tokens), queries = AlongAxis(keys, 0, 2);
    const Expr seen = hides_rows            ? Less(keys, queries)
                      : draft_.Pick(2) == 0 ? LessOrEqual(keys, queries)
                                            : Less(keys, keys.Like(50));
    const Expr hidden =
        scores.Like(hides_rows ? -INFINITY : std::array<double, 3>{-INFINITY, -FLT_MAX, -1e4}[draft_.Pick(3)]);
    return draft_.Pick(2) == 0 ? Where(seen, scores, hidden) : Sum(scores, Where(seen, scores.Like(0), hidden));
  }

  Expr Attend(Expr x) {
    const auto heads = [&](size_t count) {
      return Reshape(Project(x, count * shape_.head_size), x.shape().Spliced(2, 3, {count, shape_.head_size}));
    };
    const size_t style = draft_.Pick(3), scaling = draft_.Pick(3);
    Expr query = ByHead(Rotate(heads(shape_.heads), style));
    Expr key = SwapAxes(ByHead(Rotate(heads(shape_.kv_heads), style)), 2, 3);
    if (scaling == 0) query = query * 0.5, key = key * 0.5;
    Expr scores = Multiply(query, key);
    if (scaling == 1) scores = scores / 4;
    if (draft_.Pick(2) == 0) {
      const Expr bias = draft_.Weights({shape_.heads, shape_.most_tokens, shape_.most_tokens});
      scores = Sum(scores, Slice(Slice(bias, 1, 0, x.extent(1)), 2, 0, x.extent(1)));
    }
    if (scaling == 2) scores = scores * 0.25;
    const bool is_safe = draft_.Pick(2) == 0;
    if (draft_.Pick(4) != 0) scores = Mask(scores, is_safe && draft_.Pick(2) == 0);
    Expr weights = Apply(Op::kSoftmax, {scores});
    if (is_safe) {
      const Expr is_empty = Not(Reduce(Op::kReduceMax, Not(Equal(scores, scores.Like(-INFINITY))), 3));
      weights = Where(is_empty, Expand(weights.Like(0), weights.shape()), weights);
    }
    return MergeAxes(SwapAxes(Multiply(weights, ByHead(heads(shape_.kv_heads))), 1, 2), 2, 4);
  }

  GraphDraft& draft_;
  const TransformerShape shape_;
};

}  // namespace

GraphDraft::GraphDraft(uint32_t seed) : random(seed), graph{.sizes = std::make_shared<SizeTable>(SizeTable::Ties())} {}

Expr GraphDraft::Input(DataType type, const Shape& shape, uint32_t dynamic_axes) {
  graph.inputs.push_back({editor.AddValue({type, shape}), dynamic_axes});
  InferInputExtents(graph, graph.inputs.size() - 1);
  return {editor, graph.inputs.back().value};
}

Expr GraphDraft::Weights(const Shape& shape, float scale) {
  std::vector<float> numbers = RandomFloats(random, shape.element_count());
  for (float& number : numbers) number *= scale;
  const Constant constant =
      Constant::CopyOf(Concat("weights ", graph.constants.size()), std::as_bytes(std::span(numbers)));
  return {editor, editor.AddValue({.shape = shape, .data = graph.AddConstant(constant)})};
}

Graph GraphDraft::Finish(std::initializer_list<Expr> outputs) && {
  for (const Expr& output : outputs) graph.outputs.push_back({.value = output.id()});
  if (const Status status = editor.Finish(); !status.ok()) throw std::runtime_error(status.message());
  return std::move(graph);
}

Graph SpelledOutTransformer(uint32_t seed, const TransformerShape& shape) {
  GraphDraft draft(seed);
  Expr x = draft.Input(DataType::kFp32, {shape.batch, shape.most_tokens, shape.width()}, 1 << 1);
  for (size_t layer = 0; layer < shape.layers; ++layer) x = Speller(draft, shape).Layer(x);
  return std::move(draft).Finish({x});
}

}  // namespace tare::test
