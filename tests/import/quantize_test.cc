#include "runtime/import/quantize.h"

#include <cmath>

#include "kernels/float16.h"
#include "tests/support/running.h"

namespace tare::test {
namespace {

using enum DataType;

constexpr size_t kRows = 64, kColumns = 96;

struct Quantized {
  std::vector<double> values;
  std::vector<float> scales;  // by value
  importer::Distortion reported;
};

Result<Quantized> RoundTrip(DataType type, const std::vector<float>& values) {
  std::vector<std::byte> codes(ByteSize(type, {kRows, kColumns})), scales(importer::ScaleBytes(type, kRows, kColumns));
  Quantized result;
  TARE_ASSIGN(result.reported, importer::QuantizeRows(type, values, kColumns, codes.data(), scales.data()));
  for (size_t i = 0; i < values.size(); ++i) {
    const float scale =
        type == kQcint8 ? LoadUnaligned<float>(scales, i / kColumns * 4)
                        : (type == kQbint4 ? Bf16ToFloat : Fp16ToFloat)(LoadUnaligned<uint16_t>(scales, i / 32 * 2));
    const int code = type == kQbint4 ? (LoadUnaligned<uint8_t>(codes, i / 2) >> (i % 2 * 4) & 15) - 8
                                     : LoadUnaligned<int8_t>(codes, i);
    result.values.push_back(double{scale} * code);
    result.scales.push_back(scale);
  }
  return result;
}

std::vector<float> BellShaped(uint32_t seed, float width) {
  Random random(seed);
  std::normal_distribution<float> bell(0, width);
  std::vector<float> values(kRows * kColumns);
  for (float& value : values) value = bell(random);
  return values;
}

TEST(ImportQuantizer, ReportsTheErrorThatItAdds) {
  for (const auto& [type, most] : {std::pair(kQbint4, 0.09), {kQbint8, 0.006}, {kQcint8, 0.007}}) {
    for (const float width : {2e-3F, 0.05F, 300.0F}) {
      const std::vector<float> values = BellShaped(1, width);
      const Quantized result = Must(RoundTrip(type, values));
      importer::Distortion actual;
      for (size_t i = 0; i < values.size(); ++i)
        actual += {std::pow(values[i], 2), std::pow(values[i] - result.values[i], 2)};
      EXPECT_NEAR(result.reported.relative(), actual.relative(), 1e-5);
      EXPECT_LT(actual.relative(), most) << ToString(type) << " at " << width;
    }
  }
}

TEST(ImportQuantizer, ScaleSearchBeatsPlainRounding) {
  const std::vector<float> values = BellShaped(2, 0.05F);
  double plain_noise = 0;
  for (size_t first = 0; first < values.size(); first += 32) {
    const std::span group(&values[first], 32);
    const double scale = std::max(std::ranges::max(group) / 7, std::ranges::min(group) / -8);
    for (const float x : group) plain_noise += std::pow(x - std::round(x / scale) * scale, 2);
  }
  EXPECT_LT(Must(RoundTrip(kQbint4, values)).reported.noise, 0.92 * plain_noise);
}

// A product with the identity reads the weights back through the kernels.
TEST(ImportQuantizer, FittedBlocksHoldWhatTheyReport) {
  using enum kernels::WeightFormat;
  std::vector<float> identity(kColumns * kColumns);
  for (size_t i = 0; i < kColumns; ++i) identity[i * kColumns + i] = 127;
  for (const auto& [format, most] : {std::pair(kQn4, 0.083), {kQh5, 0.044}, {kQm5, 0.038}}) {
    std::vector<float> values = BellShaped(4, 0.05F);
    std::fill_n(values.begin(), 32, 0.0F);
    std::fill_n(values.begin() + 32, 32, -0.01F);
    const DataType type = TypeOf(format);
    std::vector<std::byte> codes(ByteSize(type, {kRows, kColumns})),
        scales(importer::ScaleBytes(type, kRows, kColumns));
    const importer::Distortion reported =
        Must(importer::QuantizeRows(type, values, kColumns, codes.data(), scales.data()));
    GraphBuilder builder;
    const ValueId x = builder.QuantizeRows(builder.Input(kFp32, {kColumns, kColumns}), 1, 32);
    const ValueId weights =
        builder.Refer(Constant::CopyOf("w", codes), type, {kRows, kColumns}, Constant::CopyOf("s", scales), 32);
    builder.Output(builder.Add(Op::kLinear, {x, weights}));
    const std::vector<double> read =
        Numbers(RunEveryWay(Must(std::move(builder).Build()), {MakeArray(kFp32, {kColumns, kColumns}, identity)})[0]);
    importer::Distortion actual;
    for (size_t i = 0; i < values.size(); ++i)
      actual += {std::pow(values[i], 2), std::pow(values[i] - read[i % kColumns * kRows + i / kColumns] / 127, 2)};
    EXPECT_NEAR(reported.relative(), actual.relative(), 1e-5);
    EXPECT_LT(actual.relative(), most) << ToString(type);
  }
}

TEST(ImportQuantizer, GivesXnnpackPositiveNormalScalesEvenForZeros) {
  for (const DataType type : {kQbint4, kQcint8}) {
    for (const float value : {0.0F, 1e-44F, -1e-30F}) {
      const Quantized result = Must(RoundTrip(type, std::vector(kRows * kColumns, value)));
      EXPECT_TRUE(std::isnormal(result.scales[0]) && result.scales[0] > 0) << value;
      EXPECT_NEAR(result.values[0], value, 1e-30);
    }
  }
}

TEST(ImportQuantizer, RefusesWhatNoScaleCanHold) {
  for (const float wild : {NAN, INFINITY, -1e7F}) {
    std::vector<float> values = BellShaped(3, 1);
    values[77] = wild;
    EXPECT_FAILS(RoundTrip(kQbint8, values), "must be finite and at most");
  }
}

TEST(Fp16, EveryPositiveNumberRoundsUpToItself) {
  for (uint16_t bits = 1; bits < 0x7C00; ++bits) {
    const int exponent = bits >> 10;
    const float number = std::ldexp(exponent == 0 ? bits : 1024 + bits % 1024, std::max(exponent, 1) - 25);
    ASSERT_EQ(Fp16ToFloat(bits), number);
    ASSERT_EQ(RoundUpToFp16(number), bits);
    ASSERT_EQ(RoundUpToFp16(std::nextafter(Fp16ToFloat(bits - 1), number)), bits);
  }
}

}  // namespace
}  // namespace tare::test
