// Random graphs, with the passes on and off.

#include "backend/base/thread_pool.h"
#include "backend/graph/validate.h"
#include "tests/support/running.h"
#include "tests/support/transformers.h"

namespace tare::test {
namespace {

using enum DataType;

// The graph must be valid after each pass, and its extents must be its shapes.
Status CheckPass(std::string_view pass, const Graph& passed) {
  Graph graph = passed;
  if (pass != "legalize") TARE_TRY(Validate(graph).In(pass));
  for (const Node& node : graph.nodes) {
    const Value& output = graph.output(node);
    if (output.shape != DeclaredShape(output.extents)) return BadModel(pass, ": ", node, " has the wrong extents");
  }
  return {};
}

std::unique_ptr<Executable> CompileChecked(const Graph& graph, bool fuse, EngineChoice engine = EngineChoice::kNative,
                                           pthreadpool_t pool = nullptr) {
  return Must(Compile(
      graph, {.pick_engine = PickEngine(engine), .pool = pool, .fuse = fuse, .fold = fuse, .after_pass = CheckPass}));
}

size_t CountOf(const Executable& executable, std::initializer_list<Op> ops) {
  return std::ranges::count_if(executable.graph().nodes,
                               [&](const Node& node) { return std::ranges::count(ops, node.op) != 0; });
}

TEST(Fusion, EverySpellingOfATransformerIsFusedAndGivesTheSame) {
  const ThreadPool pool = MakeThreadPool(3);
  for (uint32_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const TransformerShape shape{.layers = 1 + seed % 2,
                                 .batch = Between(random, 1, 2),
                                 .heads = 4,
                                 .kv_heads = size_t{1} << Between(random, 0, 2),
                                 .head_size = 2 * Between(random, 4, 16)};
    const Graph graph = SpelledOutTransformer(seed, shape);
    const auto fused = CompileChecked(graph, true, kBothEngines[seed / 2 % 2], seed % 3 == 0 ? pool.get() : nullptr);
    const auto plain = CompileChecked(graph, false);
    EXPECT_EQ(CountOf(*fused, {Op::kTiledAttention}), shape.layers);
    EXPECT_EQ(CountOf(*fused, {Op::kRmsNorm, Op::kLayerNorm}), 2 * shape.layers);
    EXPECT_EQ(CountOf(*fused, {Op::kRope}), 2 * shape.layers);
    EXPECT_EQ(CountOf(*fused, {Op::kSoftmax, Op::kBatchMatmul, Op::kErf, Op::kTanh, Op::kConcat, Op::kReduceMean}), 0);
    EXPECT_EQ(CountOf(*plain, {Op::kTiledAttention, Op::kRmsNorm, Op::kLayerNorm, Op::kRope}), 0);
    for (const size_t tokens : {Between(random, 2, shape.most_tokens), size_t{1}}) {
      const Array input = RandomArray(random, {shape.batch, tokens, shape.width()});
      EXPECT_TRUE(IsClose(Must(tools::RunArrays(*fused, {input}))[0],
                          Numbers(Must(tools::RunArrays(*plain, {input}))[0]), 1e-4));
    }
  }
}

Expr Rearranged(GraphDraft& draft, Expr x) {
  const size_t axis = draft.Pick(x.rank()), other = draft.Pick(x.rank());
  const Size extent = x.extent(axis);
  const bool may_grow = x.rank() < 5 && x.count().most() < 2000;
  switch (draft.Pick(9)) {
    case 0:
      return MergeAxes(x, axis, std::min(axis + 2, x.rank()));
    case 1:
      return may_grow && ExactQuotient(extent, 2) ? Reshape(x, x.shape().Spliced(axis, axis + 1, {2, extent / 2})) : x;
    case 2:
      return may_grow ? Expand(MergeAxes(x, axis, axis), x.shape().Spliced(axis, axis, {2})) : x;
    case 3:
      return Slice(x, axis, extent / 2, extent - extent / 2);
    case 4:
      return Slice(x, axis, 0, (extent + 1) / 2, 2);
    case 5:
      return Slice(x, axis, extent - 1, extent, -1);
    case 6:
      return draft.Pick(2) == 0 ? x * static_cast<double>(draft.Pick(3)) + 0 : Apply(Op::kNegate, {x});
    default:
      return SwapAxes(x, axis, other);
  }
}

TEST(Fusion, ChainsOfLayoutsGiveTheSameElementsAtEveryShape) {
  size_t before = 0, after = 0;
  for (uint32_t seed = 0; seed < 400; ++seed) {
    GraphDraft draft(seed);
    const DataType type = seed % 2 == 0 ? kInt64 : kFp32;
    Expr x = draft.Input(type, {4, 6, 6, 2}, static_cast<uint32_t>(draft.Pick(8)));
    const uint32_t dynamic = draft.graph.inputs[0].dynamic_axes;
    Expr midway = x;
    for (size_t i = 0; i < 8; ++i) {
      x = Rearranged(draft, x);
      if (draft.Pick(8) == 0) midway = x;
    }
    Shape shape = {4, 6, 6, 2};
    for (size_t axis = 0; axis < 3; ++axis) shape[axis] -= (dynamic >> axis & 1) * draft.Pick(shape[axis]);
    std::vector<float> numbers(shape.element_count());
    std::iota(numbers.begin(), numbers.end(), 1);
    const Array input = MakeArray(type, shape, numbers);

    const Graph graph = std::move(draft).Finish({x, midway});
    const auto merged = CompileChecked(graph, true), plain = CompileChecked(graph, false);
    const auto found = Must(tools::RunArrays(*merged, {input})), expected = Must(tools::RunArrays(*plain, {input}));
    for (size_t i = 0; i < 2; ++i) {
      EXPECT_EQ(found[i].shape, expected[i].shape) << seed;
      EXPECT_EQ(Numbers(found[i]), Numbers(expected[i])) << seed;
    }
    before += CountOf(*plain, {Op::kStridedCopy});
    after += CountOf(*merged, {Op::kStridedCopy});
  }
  EXPECT_LT(after, before * 2 / 3);
}

// At the declared shapes the reshape changes nothing, and at any other it does.
TEST(Fusion, AxesThatOnlyShareTheirBoundAreNotTakenForEqual) {
  GraphDraft draft(1);
  const Expr x = draft.Input(kFp32, {3, 3}, 0b11);
  const auto executable = CompileChecked(std::move(draft).Finish({Reshape(x, {x.extent(1), x.extent(0)})}), true);
  Random random(1);
  EXPECT_EQ(Must(tools::RunArrays(*executable, {RandomArray(random, {2, 3})}))[0].shape, (Shape{3, 2}));
}

// As in a payload, whose inputs may take any shape.
TEST(Fusion, AMaskOfAttentionMayBroadcastAtSomeShapesOnly) {
  GraphBuilder builder;
  Random random(1);
  const ValueId query = builder.Input(kFp32, {2, 6, 4}), key = builder.Input(kFp32, {2, 4, 6});
  const ValueId value = builder.Input(kFp32, {2, 6, 4}), mask = builder.Input(kFp32, {2, 6, 6}, 0b111);
  const ValueId scores = builder.Add(Op::kAdd, {builder.Add(Op::kBatchMatmul, {query, key}), mask});
  builder.Output(builder.Add(Op::kBatchMatmul, {builder.Add(Op::kSoftmax, {scores}), value}));
  const Graph graph = Must(std::move(builder).Build());
  const auto fused = CompileChecked(graph, true), plain = CompileChecked(graph, false);
  for (const Shape& shape : {Shape{2, 6, 6}, Shape{1, 6, 6}, Shape{2, 1, 6}}) {
    const std::vector<Array> inputs = {RandomArray(random, {2, 6, 4}), RandomArray(random, {2, 4, 6}),
                                       RandomArray(random, {2, 6, 4}), RandomArray(random, shape)};
    EXPECT_TRUE(
        IsClose(Must(tools::RunArrays(*fused, inputs))[0], Numbers(Must(tools::RunArrays(*plain, inputs))[0]), 1e-5));
  }
}

TEST(Fusion, LongRunsOfCopiesAndOfArithmeticDoNotMultiply) {
  constexpr size_t kLength = 1500;
  GraphDraft draft(1);
  Expr x = draft.Input(kFp32, {3, 4});
  for (size_t i = 0; i < kLength; ++i) x = Slice(x, 1, 3, 4, -1);
  for (size_t i = 0; i < kLength; ++i) x = Apply(Op::kNegate, {x});
  const auto executable = CompileChecked(std::move(draft).Finish({x}), true);
  Random random(1);
  const Array input = RandomArray(random, {3, 4});
  EXPECT_EQ(Numbers(Must(tools::RunArrays(*executable, {input}))[0]), Numbers(input));
}

TEST(Fusion, AChainOfRowOperatorsIsOneStepWithTheSameBits) {
  Random random(2);
  const Array input = RandomArray(random, {37, 96});
  GraphBuilder builder;
  const ValueId x = builder.Input(kFp32, input.shape);
  const ValueId sum = builder.Add(Op::kAdd, {x, builder.Constant("shift", {96}, RandomFloats(random, 96))});
  const ValueId normed = builder.Add(Op::kRmsNorm, {sum, builder.Constant("norm", {96}, RandomFloats(random, 96))});
  const ValueId gated = builder.Add(Op::kMultiply, {builder.Add(Op::kGelu, {normed}), sum});
  for (const DataType type : {kQbint4, kQcint8})
    builder.Output(Layer::Make(random, type, 24, 96).AddTo(builder, Concat(type), gated));
  builder.Output(sum);
  const Graph graph = Must(std::move(builder).Build());
  const ThreadPool pool = MakeThreadPool(2);
  const auto chained = Must(Compile(graph, {.pick_engine = PickEngine(EngineChoice::kNative), .pool = pool.get()}));
  const auto apart = Must(Compile(graph, {.pick_engine = PickEngine(EngineChoice::kNative), .profile = true}));
  EXPECT_EQ(chained->steps().size(), 1);
  EXPECT_EQ(apart->steps().size(), 5);
  EXPECT_TRUE(Must(tools::RunArrays(*chained, {input})) == Must(tools::RunArrays(*apart, {input})));
}

Graph TransposedAndScaled(double scale) {
  GraphDraft draft(3);
  const Expr x = draft.Input(kFp32, {2, 8});
  const Expr weights = SwapAxes(draft.Weights({8, 5}), 0, 1) * scale;
  return std::move(draft).Finish({Apply(Op::kLinear, {x, weights})});
}

TEST(Folding, AFoldedConstantIsCachedAuditedAndNotComputedAgain) {
  Random random(3);
  const Array input = RandomArray(random, {2, 8});
  const Graph graph = TransposedAndScaled(3);
  EXPECT_TRUE(IsClose(RunEveryWay(graph, {input})[0],
                      Numbers(Must(tools::RunArrays(*CompileChecked(graph, false), {input}))[0]), 1e-6));

  WeightCache cache;
  const auto folded = Must(Compile(graph, {.cache = &cache}));
  EXPECT_EQ(folded->graph().nodes.size(), 1);
  const Audit& audit = folded->audit();
  ASSERT_EQ(audit.entries.size(), 1);
  EXPECT_THAT(audit.constants.back().name, testing::StartsWith("folded"));
  for (const Audit::Source& constant : audit.constants) EXPECT_EQ(constant.entries.size(), 1) << constant.name;
  EXPECT_EQ(Must(Compile(TransposedAndScaled(3), {.cache = &cache}))->audit().stats.misses, 0);
  EXPECT_EQ(Must(Compile(TransposedAndScaled(4), {.cache = &cache}))->audit().stats.misses, 1);
}

}  // namespace
}  // namespace tare::test
