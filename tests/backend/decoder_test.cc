// A decoder's operators in graphs: their state, their cache entries and their refusals.

#include <cmath>
#include <numeric>

#include "backend/base/thread_pool.h"
#include "tests/support/running.h"

namespace tare::test {
namespace {

using enum DataType;

Array Integers(std::vector<float> numbers) { return MakeArray(kInt32, {numbers.size()}, numbers); }

ValueId AddMatrix(GraphBuilder& builder, const std::string& name, const Layer& layer) {
  return layer.AddOperands(builder, name, 0)[1];
}

TEST(Gather, SharesOneEntryWithATiedLinear) {
  for (const DataType type : {kQbint4, kQcint4, kQcint8}) {
    Random random(1);
    const Layer table = Layer::Make(random, type, 21, 64, /*with_bias=*/false);
    GraphBuilder builder;
    const ValueId indices = builder.Input(kInt32, {3});
    const ValueId weights = AddMatrix(builder, "table", table);
    const ValueId rows = builder.Add(Op::kGather, {indices, weights});
    builder.Output(rows);
    builder.Output(builder.Add(Op::kLinear, {builder.QuantizeRows(rows, 1, kActivationGroup), weights}));
    const Graph graph = Must(std::move(builder).Build());

    std::vector<double> expected;
    for (const size_t row : {20, 0, 17}) {
      for (size_t k = 0; k < 64; ++k) expected.push_back(table.weight(row, k));
    }
    for (const EngineChoice engine : kBothEngines) {
      EXPECT_EQ(Numbers(RunEveryWay(graph, {Integers({20, 0, 17})}, engine)[0]), expected);
    }
    const auto executable = Must(Compile(graph));
    EXPECT_EQ(executable->audit().entries.size(), 1);
    EXPECT_FAILS(tools::RunArrays(*executable, {Integers({0, 21, 0})}), "gather", "index 21", "21 rows");
    EXPECT_FAILS(tools::RunArrays(*executable, {Integers({-1, 0, 0})}), "index -1");
  }
}

// Eight query heads on two key heads, so that a group is cut into uneven parts.
class CachedAttention : public testing::Test {
 protected:
  static constexpr size_t kTokens = 70, kKeyWidth = 2 * 16, kQueryWidth = 8 * 16;

  CachedAttention() {
    GraphBuilder builder;
    const auto rows = [&](size_t width) { return builder.Input(kFp32, {kTokens, width}, 1); };
    builder.Output(
        builder.Add(Op::kCachedAttention,
                    {rows(kQueryWidth), rows(kKeyWidth), rows(kKeyWidth), builder.Input(kInt32, {kTokens}, 1)},
                    Heads{.size = 16, .capacity = kTokens}));
    executable_ = Must(Compile(Must(std::move(builder).Build()), {.pool = pool_.get()}));
  }

  Result<std::vector<double>> Attend(size_t first, size_t count, std::vector<float> positions = {}) {
    for (size_t i = positions.size(); i < count; ++i) positions.push_back(first + i);
    const auto rows = [&](size_t skip, size_t width) {
      return MakeArray(kFp32, {count, width}, std::span(numbers_).subspan(skip + first * width));
    };
    TARE_ASSIGN(const auto outputs, tools::RunArrays(*executable_, {rows(0, kQueryWidth), rows(5, kKeyWidth),
                                                                    rows(999, kKeyWidth), Integers(positions)}));
    return Numbers(outputs[0]);
  }

  Random random_{2};
  std::vector<float> numbers_ = RandomFloats(random_, 2 * kTokens * kQueryWidth);
  ThreadPool pool_ = MakeThreadPool(3);
  std::unique_ptr<Executable> executable_;
};

TEST_F(CachedAttention, IsCausalAndGrouped) {
  const std::vector<double> actual = Must(Attend(0, kTokens));
  for (size_t at = 0; at < actual.size(); at += 37) {
    const size_t token = at / kQueryWidth, key_head = at % kQueryWidth / 64;
    double sum = 0, total = 0;
    for (size_t seen = 0; seen <= token; ++seen) {
      const float* key = &numbers_[5 + seen * kKeyWidth + 16 * key_head];
      const double weight = std::exp(std::inner_product(key, key + 16, &numbers_[at - at % 16], 0.0) / 4);
      sum += weight * numbers_[999 + seen * kKeyWidth + 16 * key_head + at % 16];
      total += weight;
    }
    ASSERT_NEAR(actual[at], sum / total, 1e-3) << "keys and values are kept in fp16";
  }
}

TEST_F(CachedAttention, GivesTheSameBitsInAnyBatchesAndAfterGoingBack) {
  const std::vector<double> whole = Must(Attend(0, kTokens));
  for (size_t first = 0, count = 0; first < kTokens; first += count) {
    first -= Between(random_, 0, std::min<size_t>(first, 3));
    count = std::min(Between(random_, 1, 20), kTokens - first);
    executable_->MoveTo(std::make_shared<Workspace>());
    const auto expected = whole.begin() + first * kQueryWidth;
    ASSERT_EQ(Must(Attend(first, count)), std::vector(expected, expected + count * kQueryWidth)) << first;
  }
}

TEST_F(CachedAttention, RefusesBadPositionsAndCarriesOn) {
  const std::vector<double> whole = Must(Attend(0, 6));
  EXPECT_FAILS(Attend(7, 1), "cached_attention", "first position is 7", "0 to 6");
  EXPECT_FAILS(Attend(0, 1, {-1}), "first position is -1");
  EXPECT_FAILS(Attend(2, 2, {2, 4}), "count up");
  EXPECT_FAILS(Attend(1, kTokens), "context is full", "70");
  EXPECT_EQ(Must(Attend(5, 1)), std::vector(whole.end() - kQueryWidth, whole.end()));
}

TEST(RoutedExperts, MatchFloat64AndAreStoredOneByOne) {
  constexpr size_t kExperts = 5, kWidth = 64, kInner = 32, kRows = 9;
  for (const bool normalize : {false, true}) {
    Random random(3);
    const Layer gate = Layer::Make(random, kQbint4, kExperts * kInner, kWidth, false);
    const Layer up = Layer::Make(random, kQcint8, kExperts * kInner, kWidth, false);
    const Layer down = Layer::Make(random, kQbint4, kExperts * kWidth, kInner, false);
    GraphBuilder builder;
    builder.Output(
        builder.Add(Op::kRoutedExperts,
                    {builder.Input(kFp32, {kRows, kWidth}), builder.Input(kFp32, {kRows, kExperts}),
                     AddMatrix(builder, "gate", gate), AddMatrix(builder, "up", up), AddMatrix(builder, "down", down)},
                    Routing{.experts_per_token = 2, .normalize = normalize}));
    const Graph graph = Must(std::move(builder).Build());
    const Array input = RandomArray(random, {kRows, kWidth}), logits = RandomArray(random, {kRows, kExperts});

    const std::vector<double> x = Numbers(input);
    std::vector<double> expected(x.size());
    for (size_t row = 0; row < kRows; ++row) {
      const auto odds = [&](size_t expert) { return std::exp(logits.at(row * kExperts + expert)); };
      std::array<size_t, kExperts> order = {0, 1, 2, 3, 4};
      std::ranges::sort(order, std::greater(), odds);
      double total = 0;
      for (size_t i = 0; i < (normalize ? 2 : kExperts); ++i) total += odds(order[i]);
      const std::vector<double> g = gate.Apply({&x[row * kWidth], kWidth}), u = up.Apply({&x[row * kWidth], kWidth});
      for (const size_t expert : {order[0], order[1]}) {
        std::vector<double> gated;
        for (size_t i = expert * kInner; gated.size() < kInner; ++i)
          gated.push_back(g[i] / (1 + std::exp(-g[i])) * u[i]);
        const std::vector<double> y = down.Apply(gated);
        for (size_t k = 0; k < kWidth; ++k) expected[row * kWidth + k] += odds(expert) / total * y[expert * kWidth + k];
      }
    }
    // Activations are rounded to 8 bits twice.
    EXPECT_TRUE(IsClose(RunEveryWay(graph, {input, logits})[0], expected, 2e-2));
    EXPECT_EQ(Must(Compile(graph))->audit().entries.size(), 3 * kExperts);
  }
}

TEST(BatchMatmul, BroadcastsAlikeOnBothEngines) {
  Random random(4);
  const ThreadPool pool = MakeThreadPool(3);
  for (const auto& [left, right] :
       {std::pair<Shape, Shape>{{2, 1, 7, 40}, {3, 40, 300}}, {{1, 5}, {2, 2, 5, 9}}, {{4, 2, 8}, {8, 3}}}) {
    GraphBuilder builder;
    builder.Output(builder.Add(Op::kBatchMatmul, {builder.Input(kFp32, left), builder.Input(kFp32, right)}));
    const Graph graph = Must(std::move(builder).Build());
    const std::vector<Array> inputs = {RandomArray(random, left), RandomArray(random, right)};
    EXPECT_EQ(Must(Compile(graph, {PickEngine(EngineChoice::kNative)}))->steps()[0].engine->name(), "native");
    EXPECT_TRUE(IsClose(RunEveryWay(graph, inputs, EngineChoice::kNative, pool.get())[0],
                        Numbers(RunEveryWay(graph, inputs, EngineChoice::kXnnpack)[0]), 2e-5));
  }
}

TEST(Fp16Scales, AreCheckedAndNeedTheNativeEngine) {
  const auto build = [](uint16_t scale, uint32_t activation_group) {
    GraphBuilder builder;
    const ValueId x = builder.QuantizeRows(builder.Input(kFp32, {1, 32}), 1, activation_group);
    const std::vector<std::byte> ones(16, std::byte{0x99});
    builder.Output(builder.Add(Op::kLinear, {x, builder.Refer(Constant::CopyOf("w", ones), kQhint4, {1, 32},
                                                              Constant::CopyOf("s", BytesOf(scale)), 32)}));
    return std::move(builder).Build();
  };
  constexpr uint16_t kMinusTwo = 0xC000, kInfinity = 0x7C00;
  const Graph graph = Must(build(kMinusTwo, 32));
  EXPECT_EQ(RunEveryWay(graph, {MakeArray(kFp32, {1, 32}, std::vector(32, 127.0F))})[0].at(0), -2 * 32 * 127);
  EXPECT_EQ(Must(Compile(graph, {PickEngine(EngineChoice::kXnnpack)}))->steps().back().engine->name(), "native");
  EXPECT_FAILS(Compile(Must(build(kInfinity, 32))), "'w' has scale inf", "block 0");
  EXPECT_FAILS(build(kMinusTwo, 0), "groups of 32");
}

}  // namespace
}  // namespace tare::test
