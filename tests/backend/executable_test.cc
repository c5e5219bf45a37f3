// Running: the caller's buffers, the arena, and refusals.

#include <sys/mman.h>
#include <unistd.h>

#include "backend/base/thread_pool.h"
#include "backend/graph/validate.h"
#include "tests/support/running.h"

namespace tare::test {
namespace {

using enum DataType;

TEST(Executable, OutputsMayBeInputsConstantsViewsOrEachOther) {
  const std::vector<float> numbers = {1, 2, 3, 4};
  GraphBuilder builder;
  const ValueId x = builder.Input(kFp32, {4});
  const ValueId negated = builder.Add(Op::kNegate, {x});
  const ValueId square = builder.Add(Op::kReshape, {negated}, NewShape{{2, 0}});
  for (ValueId id : {x, builder.Constant("c", {4}, numbers), square, negated, negated, builder.Add(Op::kAbs, {square})})
    builder.Output(id);
  builder.Input(kInt64, {1});  // never used
  const auto outputs =
      RunEveryWay(Must(std::move(builder).Build()), {MakeArray(kFp32, {4}, numbers), MakeArray(kInt64, {1}, numbers)});
  const std::vector<double> signs = {1, 1, -1, -1, -1, 1};
  for (size_t i = 0; i < signs.size(); ++i) {
    EXPECT_THAT(Numbers(outputs[i]), testing::ElementsAre(signs[i], 2 * signs[i], 3 * signs[i], 4 * signs[i])) << i;
  }
  EXPECT_EQ(outputs[2].shape, (Shape{2, 2}));
}

// Random graphs of sums, views and layers, whose values live for various stretches.
TEST(Executable, ReusesMemoryWithoutChangingResults) {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    Random random(seed);
    const Array input = RandomArray(random, {Between(random, 1, 5), 32});
    const Layer layer = Layer::Make(random, kQcint8, 32, 32);
    GraphBuilder builder;
    std::vector<ValueId> values = {builder.Input(kFp32, input.shape)};
    const auto any = [&] { return values[Between(random, 0, values.size() - 1)]; };
    for (int i = 0; i < 25; ++i) {
      const size_t kind = Between(random, 0, 3);
      const ValueId x = any();
      values.push_back(kind == 0   ? layer.AddTo(builder, "w", x)
                       : kind == 1 ? builder.Add(Op::kReshape, {x}, NewShape{{0, 32}})
                                   : builder.Add(Op::kSubtract, {x, any()}));
    }
    GraphBuilder keeping_all = builder;
    for (ValueId id : values) keeping_all.Output(id);
    const std::array picks = {values.size() - 1, Between(random, 0, 25), Between(random, 0, 25)};
    for (size_t pick : picks) builder.Output(values[pick]);

    const EngineChoice engine = kBothEngines[seed % 2];
    const auto all =
        Must(tools::RunArrays(*Must(Compile(Must(std::move(keeping_all).Build()), {PickEngine(engine)})), {input}));
    const auto few =
        Must(tools::RunArrays(*Must(Compile(Must(std::move(builder).Build()), {PickEngine(engine)})), {input}));
    for (size_t i = 0; i < picks.size(); ++i) EXPECT_TRUE(few[i] == all[picks[i]]) << "seed " << seed;
  }
}

TEST(Executable, BuffersNeedNoPaddingOrAlignment) {
  const size_t page = sysconf(_SC_PAGESIZE);
  auto* pages =
      static_cast<std::byte*>(mmap(nullptr, 4 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_EQ(mprotect(pages + page, page, PROT_NONE) | mprotect(pages + 3 * page, page, PROT_NONE), 0);
  Random random(1);
  const Array input = RandomArray(random, {1, 7}, kFp16);
  GraphBuilder builder;
  const ValueId first = builder.Add(Op::kSigmoid, {builder.Input(kFp16, input.shape)});
  builder.Output(first);
  builder.Output(builder.Add(Op::kSquare, {first}));
  const auto executable = Must(Compile(Must(std::move(builder).Build())));
  const std::vector<Array> expected = Must(tools::RunArrays(*executable, {input}));

  for (size_t gap : {0, 1, 2, 101, 0}) {
    std::byte* in = pages + page - input.bytes.size() - gap;
    std::byte* out = pages + 3 * page - input.bytes.size() - gap;
    std::ranges::copy(input.bytes, in);
    std::vector<std::byte> squares(input.bytes.size());
    Must(executable->Run(std::array<const void*, 1>{in}, std::array<void*, 2>{out, squares.data()}));
    EXPECT_EQ(std::vector(out, out + input.bytes.size()), expected[0].bytes) << gap;
    EXPECT_EQ(squares, expected[1].bytes) << gap;
  }
  munmap(pages, 4 * page);
}

TEST(Executable, ASharedWorkspaceMayGrowBetweenRuns) {
  for (EngineChoice engine : kBothEngines) {
    const CompileOptions options{.pick_engine = PickEngine(engine), .workspace = std::make_shared<Workspace>()};
    const auto small = Must(Compile(SmallModel(1), options));
    Random random(1);
    const Array input = RandomArray(random, {1, 64});
    const std::vector<Array> before = Must(tools::RunArrays(*small, {input}));
    Must(Must(Compile(SmallModel(2), options))->Reshape(std::array{Shape{4000, 64}}));
    EXPECT_TRUE(Must(tools::RunArrays(*small, {input})) == before);
    small->MoveTo(std::make_shared<Workspace>());
    EXPECT_TRUE(Must(tools::RunArrays(*small, {input})) == before);
  }
}

TEST(Executable, ARefusedRunLeavesItUsable) {
  for (EngineChoice engine : kBothEngines) {
    const auto executable = Must(Compile(SmallModel(1), {.pick_engine = PickEngine(engine), .max_run_bytes = 1 << 20}));
    Random random(1);
    const Array input = RandomArray(random, {2, 64});
    const std::vector<Array> before = Must(tools::RunArrays(*executable, {input}));
    const std::pair<Shape, const char*> refusals[] = {{{2, 65}, "must have [2, 64]"},
                                                      {{64}, "must have rank 2"},
                                                      {{1 << 20, 64}, "past the limit of 1048576"},
                                                      {{1u << 31, 64}, "2^31"},
                                                      {{1, 1, 1, 1, 1, 1, 64}, "rank 7"}};
    for (const auto& [shape, reason] : refusals) {
      EXPECT_FAILS(executable->Reshape({&shape, 1}), reason);
      EXPECT_FAILS(executable->Run({}, {}), "no valid input shapes");
      EXPECT_TRUE(Must(tools::RunArrays(*executable, {input})) == before);
    }
  }
}

// SmallModel's values: 0 input, 1 its qd8 form, 2 qb4 weights, 3 bias, 4 their output.
TEST(Validate, NamesWhatIsWrong) {
  const std::pair<std::function<void(Graph&)>, const char*> faults[] = {
      {[](Graph& g) { g.nodes[1].inputs[1] = 999; }, "node 1 (linear): there is no value 999"},
      {[](Graph& g) { g.nodes[1].inputs.clear(); }, "cannot have 0 input(s)"},
      {[](Graph& g) { g.nodes[1].op = static_cast<Op>(999); }, "operator 999 is unknown"},
      {[](Graph& g) { g.nodes[1].attributes = Slope(); }, "another operator's attributes"},
      {[](Graph& g) {
         g.nodes[1].limits = {1, 0};
       },
       "cannot limit its output to [1, 0]"},
      {[](Graph& g) { g.nodes[1].inputs[0] = 0; }, "no such operator from (fp32, qb4, fp32) to fp32"},
      {[](Graph& g) { std::swap(g.nodes[0], g.nodes[1]); }, "value 1 is not written yet"},
      {[](Graph& g) { g.nodes.push_back(g.nodes[0]); }, "value 1 is written twice"},
      {[](Graph& g) { g.nodes.resize(kMaxNodes + 1); }, "the limits are 262144"},
      {[](Graph& g) { g.outputs[0].value = 1; }, "qd8 tensor cannot enter or leave"},
      {[](Graph& g) {
         g.inputs[0].dim_order = {1, 1};
       },
       "dim order [1, 1]"},
      {[](Graph& g) { g.values[0].shape = {1, 1, 1, 1, 1, 1, 64}; }, "rank 7 is past the limit of 6"},
      {[](Graph& g) {
         g.values[0].shape = {1 << 30, 1 << 30};
       },
       "2^40"},
      {[](Graph& g) { g.values[0].type = static_cast<DataType>(99); }, "type 99 is unknown"},
      {[](Graph& g) { g.values[0].quantization.scale = 0; }, "must be positive and normal"},
      {[](Graph& g) { g.values[1].quantization.row_rank = 2; }, "quantized over its last 1 axes"},
      {[](Graph& g) { g.values[2].shape[0] = 49; }, "'first' has 1536 bytes, but needs 1568"},
      {[](Graph& g) { g.values[2].data->offset = ~uint64_t{0}; }, "runs past the end of 'first'"},
      {[](Graph& g) { g.values[2].data->constant = 999; }, "there is no constant 999"},
      {[](Graph& g) { g.values[2].quantization.group_size = 0; }, "group size is 0"},
      {[](Graph& g) { g.values[2].quantization.group_size = 16; }, "group size is 16"},
      {[](Graph& g) { g.values[2].quantization.group_size = 64; }, "'first.scales' has 192 bytes, but needs 96"},
      {[](Graph& g) { g.values[2].quantization.zero_point = 0; }, "cannot have zero point 0"},
      {[](Graph& g) { g.values[2].quantization.scales.reset(); }, "needs a table of scales"},
  };
  for (const auto& [damage, message] : faults) {
    Graph graph = SmallModel(1);
    damage(graph);
    EXPECT_FAILS(Compile(std::move(graph)), message);
  }
}

TEST(Builder, ReportsItsFirstMistake) {
  GraphBuilder builder;
  const ValueId sum = builder.Add(Op::kAdd, {builder.Input(kFp32, {2, 3}), builder.Input(kFp32, {4})});
  builder.Output(builder.Add(Op::kAbs, {sum, 99}));
  EXPECT_FAILS(std::move(builder).Build(), "node 0 (add)", "[2, 3] and [4] do not broadcast");
}

TEST(Compile, NamesTheNodeThatXnnpackCannotRun) {
  GraphBuilder pooling;
  pooling.Output(
      pooling.Add(Op::kMaxPool, {pooling.Add(Op::kAbs, {pooling.Input(kFp32, {1, 9, 9, 1})})}, Pooling{{2, 2, 3, 3}}));
  EXPECT_FAILS(Compile(Must(std::move(pooling).Build())), "node 1 (max_pool)", "stride larger than the window");

  GraphBuilder scaling;
  const ValueId x = scaling.Add(Op::kNegate, {scaling.Input(kQint8, {1, 4})});
  scaling.Output(scaling.AddAs(kQint8, {1e-6f}, Op::kLinear,
                               {x, scaling.Constant("w", kQint8, {1, 4}, std::vector<std::byte>(4))}));
  EXPECT_FAILS(Compile(Must(std::move(scaling).Build())), "node 1 (linear)", "ratio of its scales");
}

TEST(Executable, LightStepsMoveOnAndOffThePoolWithTheirSize) {
  GraphBuilder builder;
  const ValueId x = builder.Input(DataType::kFp32, {300, 1000}, /*dynamic_axes=*/1);
  builder.Output(builder.Add(Op::kAdd, {builder.Add(Op::kAbs, {x}), x}));
  const ThreadPool pool = MakeThreadPool(2);
  const auto executable = Must(Compile(Must(std::move(builder).Build()), {.pool = pool.get()}));
  Random random(1);
  for (const size_t rows : {1, 300, 2, 250, 2}) {
    const Array input = RandomArray(random, {rows, 1000});
    std::vector<double> expected = Numbers(input);
    for (double& number : expected) number += std::abs(number);
    EXPECT_TRUE(Numbers(Must(tools::RunArrays(*executable, {input}))[0]) == expected) << rows;
  }
}

}  // namespace
}  // namespace tare::test
