// The kernels whose activations have a scale for each block.

#include <cmath>

#include "tests/kernels/guarded_buffer.h"
#include "tests/kernels/kernel_test.h"

namespace tare::testing {
namespace {

using kernels::FloatType;

class PerBlockTest : public KernelTest {
 protected:
  ::testing::AssertionResult Matches(const Layer& layer, size_t rows, const RunOptions& options = {}) {
    const auto [format, channels, depth, group_size] = layer.shape;
    std::vector<float> input = RandomRows(options.input, rows, depth, random_);
    input[random_() % input.size()] = 4000;  // an outlier
    const std::vector<float> actual = Multiply(layer, input, options);
    for (size_t i = 0; i < actual.size(); ++i) {
      const auto [value, tolerance] =
          layer.ApplyPerBlock(std::span(input).subspan(i / channels * depth, depth), i % channels);
      if (std::abs(actual[i] - value) <= tolerance) continue;
      return ::testing::AssertionFailure() << "M=" << rows << " N=" << channels << " K=" << depth << ": element " << i
                                           << " is " << actual[i] << ", not " << value << " within " << tolerance;
    }
    return ::testing::AssertionSuccess();
  }
};

INSTANTIATE_TEST_SUITE_P(All, PerBlockTest, ::testing::ValuesIn(AllKernelCases(kernels::Scaling::kPerBlock)),
                         ::testing::PrintToStringParamName());

TEST_P(PerBlockTest, EveryTileHeight) {
  const Layer layer = RandomLayer(strip_channels() + 19, 70);
  for (size_t rows = 1; rows <= 2 * tile_rows() + 1; ++rows) EXPECT_TRUE(Matches(layer, rows));
  EXPECT_TRUE(Matches(layer, kernels::kMaxMatmulRows + 1, {.pool = pool()}));
}

TEST_P(PerBlockTest, SeededSweep) {
  const auto pick = [&](size_t most) { return 1 + random_() % most; };
  for (int trial = 0; trial < 20; ++trial) {
    const size_t channels = pick(strip_channels() + 34), depth = pick(trial % 4 == 0 ? 1500 : 200),
                 group_size = 32 * pick(4);
    Layer layer = RandomLayer(channels, depth, group_size);
    if (pick(3) == 1) layer.bias.clear();
    const FloatType type = pick(2) == 1 ? FloatType::kFp32 : FloatType::kFp16;
    EXPECT_TRUE(Matches(layer, pick(16), {.input = type, .pool = pool()})) << "trial " << trial;
  }
}

// Rows of +-127 have a scale of 1, so any saturation shows, with no tolerance.
TEST_P(PerBlockTest, ExtremeSumsAreExact) {
  Layer layer = RandomLayer(strip_channels(), 64);
  const size_t depth = layer.shape.depth;
  const int least = WeightBits(format()) == 8 ? 0x80 : 0;  // A byte of the least codes.
  for (const auto& [codes, factor] :
       {std::pair(least, -128), {least, 127}, {least ^ 0xFF, -128}, {least ^ 0xFF, 127}}) {
    std::ranges::fill(layer.weights, codes);
    layer.FillRecords(factor);
    for (const size_t rows : {size_t{1}, size_t{2}, many_rows()}) {
      std::vector<float> input, expected;
      for (size_t row = 0; row < rows; ++row) {
        input.insert(input.end(), depth, row % 2 == 0 ? 127.0F : -127.0F);
        expected.insert(expected.end(), strip_channels(),
                        input.back() * layer.Weight(0, 0) * layer.Scale(0, 0) * depth);
      }
      EXPECT_EQ(Multiply(layer, input, {}), expected) << codes << " " << factor;
    }
  }
}

TEST_P(PerBlockTest, BitsDoNotDependOnOtherRows) {
  const Layer layer = RandomLayer(strip_channels() + 19, 1100);
  const size_t depth = layer.shape.depth;
  const std::vector<float> input = RandomRows(FloatType::kFp32, many_rows() + 1, depth, random_);
  std::vector<float> one_by_one;
  for (auto row = input.begin(); row != input.end(); row += depth) {
    const std::vector<float> y = Multiply(layer, {row, row + depth}, {});
    one_by_one.insert(one_by_one.end(), y.begin(), y.end());
  }
  EXPECT_EQ(Multiply(layer, input, {.pool = pool()}), one_by_one);
}

TEST_P(PerBlockTest, ZerosGiveTheBiasAndNanIsNotHidden) {
  const Layer layer = RandomLayer(3, 64);
  std::vector<float> row(layer.shape.depth);
  EXPECT_EQ(Multiply(layer, row, {}), layer.bias);
  row[40] = NAN;
  for (const float y : Multiply(layer, row, {})) EXPECT_TRUE(std::isnan(y));
}

TEST_P(PerBlockTest, ChannelsUnpackExactly) {
  const Layer layer = RandomLayer(19, 150, 64);
  const GuardedBuffer packed(Pack(layer));
  for (size_t channel = 0; channel < 19; ++channel) {
    std::vector<float> actual(layer.shape.depth), expected;
    kernels::DequantizeChannel(GetParam().set.order, layer.shape, packed.data(), channel, actual.data());
    for (size_t k = 0; k < actual.size(); ++k)
      expected.push_back(layer.Weight(channel, k) * layer.Scale(channel, k) + layer.Offset(channel, k));
    EXPECT_EQ(actual, expected);
  }
}

}  // namespace
}  // namespace tare::testing
