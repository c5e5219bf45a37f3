#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "tests/kernels/guarded_buffer.h"
#include "tests/kernels/kernel_test.h"

namespace tare::testing {
namespace {

using kernels::FloatType;
using kernels::WeightFormat;

::testing::AssertionResult IsReference(const std::vector<float>& actual, const Layer& layer,
                                       std::span<const float> input, FloatType input_type,
                                       const kernels::Output& output) {
  const auto [format, channels, depth, group_size] = layer.shape;
  const size_t rows = input.size() / depth;
  const auto finish = [&](double y) { return RoundTo(output.type, std::clamp<double>(y, output.min, output.max)); };
  for (size_t row = 0; row < rows; ++row) {
    const QuantizedRow quantized = QuantizeRow(input_type, input.subspan(row * depth, depth));
    for (size_t channel = 0; channel < channels; ++channel) {
      const auto [value, tolerance] = layer.Apply(quantized, channel);
      const float y = actual[row * channels + channel];
      if (y >= finish(value - tolerance) && y <= finish(value + tolerance)) continue;
      return ::testing::AssertionFailure()
             << "M=" << rows << " N=" << channels << " K=" << depth << " group=" << group_size << ": [" << row << ", "
             << channel << "] is " << y << ", not " << finish(value) << " within " << tolerance;
    }
  }
  return ::testing::AssertionSuccess();
}

class MatmulTest : public KernelTest {
 protected:
  ::testing::AssertionResult Matches(const Layer& layer, size_t rows, const RunOptions& options = {}) {
    const std::vector<float> input = RandomRows(options.input, rows, layer.shape.depth, random_);
    return IsReference(Multiply(layer, input, options), layer, input, options.input, options.output);
  }
};

INSTANTIATE_TEST_SUITE_P(All, MatmulTest, ::testing::ValuesIn(AllKernelCases()), ::testing::PrintToStringParamName());

TEST_P(MatmulTest, EveryTileHeight) {
  const Layer layer = RandomLayer(strip_channels() + 1, 70);
  for (size_t rows = 0; rows <= 2 * tile_rows() + 1; ++rows) EXPECT_TRUE(Matches(layer, rows));
}

TEST_P(MatmulTest, EdgesOfPanels) {
  for (const size_t channels : {1, 2, 7, 8, 9, 15, 16, 17, 31, 32, 33, 48, 49, 64, 65, 113, 129}) {
    EXPECT_TRUE(Matches(RandomLayer(channels, 32), 1));
    EXPECT_TRUE(Matches(RandomLayer(channels, 32), 2));
    EXPECT_TRUE(Matches(RandomLayer(channels, 32), many_rows(), {.output = {.type = FloatType::kFp16}}));
  }
}

TEST_P(MatmulTest, EdgesOfBlocksAndChunks) {
  for (const size_t depth : {1, 2, 3, 15, 16, 17, 31, 32, 33, 47, 48, 49, 63, 257, 511, 512, 513, 1024, 1025, 2081}) {
    const Layer layer = RandomLayer(strip_channels() + 1, depth);
    EXPECT_TRUE(Matches(layer, 1));
    EXPECT_TRUE(Matches(layer, many_rows()));
  }
}

TEST_P(MatmulTest, EdgesOfBands) {
  const Layer layer = RandomLayer(strip_channels() + 2, 33);
  for (const size_t rows : {kernels::kMaxMatmulRows, kernels::kMaxMatmulRows + 1, 2 * kernels::kMaxMatmulRows + 1}) {
    EXPECT_TRUE(Matches(layer, rows));
    EXPECT_TRUE(Matches(layer, rows, {.pool = pool()}));
  }
}

TEST_P(MatmulTest, SeededSweep) {
  const auto pick = [&](size_t most) { return 1 + random_() % most; };
  const auto pick_type = [&] { return pick(2) == 1 ? FloatType::kFp32 : FloatType::kFp16; };
  for (int trial = 0; trial < 40; ++trial) {
    // Deep layers have groups that straddle the chunks of the many-row path.
    const size_t channels = pick(2 * strip_channels() + 8), depth = pick(trial % 4 == 0 ? 1500 : 200),
                 group_size = 32 * pick(8);
    Layer layer = RandomLayer(channels, depth, group_size);
    if (pick(2) == 1) layer.zero_point = 0;
    if (pick(3) == 1) layer.bias.clear();
    RunOptions options = {.input = pick_type(), .output = {.type = pick_type()}, .pool = pool()};
    if (pick(3) == 1) options.output.min = -0.3F;
    if (pick(3) == 1) options.output.max = 0.7F;
    EXPECT_TRUE(Matches(layer, pick(20), options)) << "trial " << trial;
  }
}

// Rows of 0 and +-255 have a scale of 1 and reach both ends of int8. Every value on the way is then an integer that
// fp32 holds, so any saturation or overflow shows, with no tolerance.
TEST_P(MatmulTest, ExtremeSumsAreExact) {
  const int limit = format() == WeightFormat::kQc8 ? 128 : 8;
  for (const auto& [depth, group_size] :
       {std::pair<size_t, size_t>(64, 64), {448, 224}, {512, 256}, {kernels::kMaxDepth, 64}}) {
    const size_t channels = depth == kernels::kMaxDepth ? 5 : strip_channels();
    Layer layer = RandomLayer(channels, depth, group_size);
    for (const int weight : {-limit, limit - 1}) {
      layer.Fill(weight);
      for (const size_t rows : {size_t{2}, many_rows()}) {
        std::vector<float> input, expected;
        for (size_t row = 0; row < rows; ++row) {
          input.insert(input.end(), depth, row % 2 == 0 ? 255.0F : -255.0F);
          expected.insert(expected.end(), channels, input.back() * weight * depth);
        }
        EXPECT_EQ(Multiply(layer, input, {}), expected) << "K=" << depth << " weight=" << weight;
      }
    }
  }
}

// Groups that are cut into several sums, or that leave a sum no room to start as a float.
TEST_P(MatmulTest, DeepGroups) {
  for (const size_t group_size : {224, 256, 352, 384, 1024, 2080}) {
    const Layer layer = RandomLayer(strip_channels() + 1, 2 * group_size, group_size);
    EXPECT_TRUE(Matches(layer, 1));
    EXPECT_TRUE(Matches(layer, many_rows()));
  }
}

TEST_P(MatmulTest, RandomSumsAreExact) {
  const size_t channels = strip_channels() + 4;
  Layer layer = RandomLayer(channels, 480, 96);  // 255 * 128 * 480 is under 2^24.
  const std::vector<uint8_t> weights = layer.weights;
  layer.Fill(0);
  layer.weights = weights;
  for (const size_t rows : {size_t{1}, 2 * tile_rows() + 1}) {
    std::vector<float> input(rows * 480), expected(rows * channels);
    for (size_t i = 0; i < input.size(); ++i) {
      input[i] = static_cast<float>(i % 480 < 2 ? i % 2 * 255 : random_() % 256) - 100;
      for (size_t n = 0; n < channels; ++n) expected[i / 480 * channels + n] += input[i] * layer.Weight(n, i % 480);
    }
    EXPECT_EQ(Multiply(layer, input, {}), expected);
  }
}

TEST_P(MatmulTest, BitsDoNotDependOnThreads) {
  const Layer layer = RandomLayer(70, 200);
  const std::vector<float> input = RandomRows(FloatType::kFp32, 200, layer.shape.depth, random_);
  EXPECT_EQ(Multiply(layer, input, {.pool = pool()}), Multiply(layer, input, {}));

  const Layer wide = RandomLayer(1350, 300);
  const std::vector<float> row = RandomRows(FloatType::kFp32, 1, wide.shape.depth, random_);
  EXPECT_EQ(Multiply(wide, row, {.pool = pool()}), Multiply(wide, row, {}));
}

TEST_P(MatmulTest, BitsDoNotDependOnOtherRows) {
  const Layer layer = RandomLayer(strip_channels() + 3, 1100, 96);
  const size_t depth = layer.shape.depth;
  const std::vector<float> input = RandomRows(FloatType::kFp32, 2 * tile_rows() + 1, depth, random_);
  std::vector<float> one_by_one;
  for (auto row = input.begin(); row != input.end(); row += depth) {
    const std::vector<float> y = Multiply(layer, {row, row + depth}, {});
    one_by_one.insert(one_by_one.end(), y.begin(), y.end());
  }
  EXPECT_EQ(Multiply(layer, input, {}), one_by_one);
}

TEST_P(MatmulTest, ZeroRowGivesTheBias) {
  const Layer layer = RandomLayer(strip_channels() + 3, 1100);
  EXPECT_EQ(Multiply(layer, std::vector<float>(layer.shape.depth), {}), layer.bias);
}

TEST_P(MatmulTest, WildRowsLeaveTheOthersAlone) {
  using Limits = std::numeric_limits<float>;
  const Layer layer = RandomLayer(5, 40);
  const size_t depth = layer.shape.depth;
  for (const FloatType type : {FloatType::kFp32, FloatType::kFp16}) {
    for (const float wild : {Limits::quiet_NaN(), Limits::infinity(), Limits::max(), Limits::denorm_min()}) {
      const std::vector<float> tame = RandomRows(type, 1, depth, random_);
      std::vector<float> input = tame;
      input.insert(input.end(), depth, wild);
      input.insert(input.end(), tame.begin(), tame.end());
      input.back() = -wild;
      input[2 * depth] = wild;
      EXPECT_TRUE(IsReference(Multiply(layer, input, {.input = type}), layer, tame, type, {})) << wild;
    }
  }
}

// With zero weights the output is the bias, which so drives the conversion through ties, subnormals and overflow.
TEST_P(MatmulTest, Fp16OutputRoundsToNearestEven) {
  std::vector<float> values = {0, 65504, 65519.99F, 65520, 1e9F, -1e9F, INFINITY, 0x1p-25F, 0x1.002p-25F, 0x1.ffcp-15F};
  for (int exponent = -27; exponent <= 15; ++exponent) {
    for (const float x : {1.0F, 0x1.002p0F, 0x1.00201p0F, -0x1.006p0F, 1.5F, -0x1.fffp0F}) {
      values.push_back(std::ldexp(x, exponent));
    }
  }
  Layer layer = RandomLayer(values.size(), 32);
  layer.Fill(0);
  layer.bias = values;
  for (float& value : values) value = RoundTo(FloatType::kFp16, value);
  EXPECT_EQ(Multiply(layer, std::vector<float>(32, 1.0F), {.output = {.type = FloatType::kFp16}}), values);
}

TEST_P(MatmulTest, CallersArraysNeedNoAlignment) {
  const auto misalign = [](const void* data, size_t size) {
    std::vector<std::byte> bytes(1 + size);
    std::memcpy(&bytes[1], data, size);
    return bytes;
  };
  const Layer layer = RandomLayer(33, 96);
  const std::vector<float> input = RandomRows(FloatType::kFp32, 3, 96, random_);
  const auto weights = misalign(layer.weights.data(), layer.weights.size());
  const auto scales = misalign(layer.source().scales, 2 * layer.group_scales.size() + 4 * layer.channel_scales.size());
  const auto bias = misalign(layer.bias.data(), 4 * layer.bias.size());
  const auto x = misalign(input.data(), 4 * input.size());
  std::vector<std::byte> y(1 + 3 * 33 * 4);

  const QuantizedLinear linear = Linear(layer);
  const GuardedBuffer packed(linear.packed_bytes()), quantized(linear.quantized_bytes(3));
  linear.Pack({&weights[1], &scales[1], &bias[1]}, packed.data(), nullptr);
  linear.Quantize(&x[1], FloatType::kFp32, 3, quantized.data(), nullptr);
  linear.Run(quantized.data(), 3, packed.data(), {.data = &y[1]}, nullptr);
  EXPECT_EQ(Decode(FloatType::kFp32, std::span(y).subspan(1)), Multiply(layer, input, {}));
}

}  // namespace
}  // namespace tare::testing
