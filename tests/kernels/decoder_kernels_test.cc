#include <cmath>
#include <cstring>
#include <deque>

#include "kernels/float16.h"
#include "tests/kernels/guarded_buffer.h"
#include "tests/kernels/kernel_test.h"

namespace tare::testing {
namespace {

using kernels::FloatType;

class DecoderKernelsTest : public KernelTest {
 protected:
  const kernels::DecoderKernels& decoder() const { return GetParam().set.decoder; }
  std::vector<float> Random(size_t count, FloatType type = FloatType::kFp32) {
    return RandomRows(type, 1, count, random_);
  }

  // These end at a guard page, and live as long as the test.
  const float* In(const std::vector<float>& values) {
    return reinterpret_cast<float*>(buffers_.emplace_back(values).data());
  }
  std::byte* Space(size_t bytes) { return buffers_.emplace_back(bytes, /*fill=*/0xFF).data(); }
  float* Out(size_t count) { return reinterpret_cast<float*>(Space(count * sizeof(float))); }

 private:
  std::deque<GuardedBuffer> buffers_;
};

INSTANTIATE_TEST_SUITE_P(All, DecoderKernelsTest, ::testing::ValuesIn(AllSets()), ::testing::PrintToStringParamName());

TEST_P(DecoderKernelsTest, RmsNorm) {
  for (const size_t size : {1, 3, 8, 13, 64, 961}) {
    const std::vector<float> x = Random(size), weights = Random(size);
    float* y = Out(size);
    decoder().rms_norm(In(x), In(weights), size, 0.25F, y);
    double squares = 0;
    for (const double value : x) squares += value * value;
    for (size_t i = 0; i < size; ++i) EXPECT_NEAR(y[i], x[i] / std::sqrt(squares / size + 0.25) * weights[i], 1e-5);
  }
}

TEST_P(DecoderKernelsTest, LayerNormOfRowsFarFromZero) {
  for (const size_t size : {1, 3, 16, 21, 961}) {
    std::vector<float> x = Random(size);
    for (float& value : x) value += 100;
    const std::vector<float> weights = Random(size), bias = Random(size);
    float* y = Out(size);
    decoder().layer_norm(In(x), In(weights), In(bias), size, 0.25F, y);
    double mean = 0, variance = 0;
    for (const double value : x) mean += value / size;
    for (const double value : x) variance += (value - mean) * (value - mean) / size;
    for (size_t i = 0; i < size; ++i)
      EXPECT_NEAR(y[i], (x[i] - mean) / std::sqrt(variance + 0.25) * weights[i] + bias[i], 2e-4);
  }
}

TEST_P(DecoderKernelsTest, Activations) {
  std::vector<float> x = {-1e30F, 1e30F};
  for (int i = -1200; i <= 1200; ++i) x.push_back(static_cast<float>(i) / 100);
  const std::pair<kernels::UnaryKernel*, double (*)(double)> curves[] = {
      {decoder().gelu, [](double v) { return v * std::erfc(-v / std::sqrt(2.0)) / 2; }},
      {decoder().approx_gelu,
       [](double v) { return v * (1 + std::tanh(0.7978845608 * (v + 0.044715 * v * v * v))) / 2; }},
      {decoder().silu, [](double v) { return v / (1 + std::exp(-v)); }}};
  for (const auto& [kernel, exact] : curves) {
    float* y = Out(x.size());
    kernel(In(x), x.size(), y);
    for (size_t i = 0; i < x.size(); ++i) EXPECT_NEAR(y[i], exact(x[i]), 5e-7 * std::abs(x[i])) << x[i];
  }
}

TEST_P(DecoderKernelsTest, ArithmeticOnRowsAndScalars) {
  for (const size_t size : {1, 7, 32, 45}) {
    const std::vector<float> a = Random(size), b = Random(size);
    float *sum = Out(size), *difference = Out(size), *product = Out(size), *quotient = Out(size);
    decoder().add({In(a), false}, {In(b), false}, size, sum);
    decoder().subtract({In({3}), true}, {In(b), false}, size, difference);
    decoder().multiply_elements({In(a), false}, {In(b), false}, size, product);
    decoder().divide({In(a), false}, {In({3}), true}, size, quotient);
    for (size_t i = 0; i < size; ++i) {
      EXPECT_EQ((std::array{sum[i], difference[i], product[i], quotient[i]}),
                (std::array{a[i] + b[i], 3 - b[i], a[i] * b[i], a[i] / 3}));
    }
  }
}

TEST_P(DecoderKernelsTest, Dense) {
  const size_t lanes = decoder().band_lanes;
  for (const auto& [rows, depth, columns] : {std::array<size_t, 3>{1, 1, 1}, {7, 800, lanes}, {96, 5, lanes - 1}}) {
    const std::vector<float> x = Random(rows * depth), panel = Random((1 + depth) * lanes);
    float* y = Out(rows * columns);
    decoder().dense({In(x), depth, reinterpret_cast<const std::byte*>(In(panel)), FloatType::kFp32, rows, depth,
                     columns, reinterpret_cast<std::byte*>(y), columns, -1, 100});
    for (size_t i = 0; i < rows * columns; ++i) {
      double sum = panel[i % columns];
      for (size_t k = 0; k < depth; ++k) sum += x[i / columns * depth + k] * panel[(1 + k) * lanes + i % columns];
      EXPECT_NEAR(y[i], std::clamp(sum, -1.0, 100.0), 1e-3);
    }
  }
}

// Small integers, whose sums are exact in fp16 too.
TEST_P(DecoderKernelsTest, DenseInFp16) {
  const size_t lanes = decoder().band_lanes;
  const auto integer = [](size_t i) { return static_cast<float>(i * i % 7) - 2; };
  for (const auto& [rows, depth, columns] : {std::array<size_t, 3>{2, 2, 1}, {8, 600, lanes}, {96, 6, lanes - 1}}) {
    std::vector<uint16_t> halves(depth * std::max(rows, lanes));
    for (size_t i = 0; i < halves.size(); ++i) halves[i] = RoundToFp16(integer(i));
    std::vector<float> narrow(rows * depth / 2), panel(lanes + depth * lanes / 2, 3);
    std::memcpy(narrow.data(), halves.data(), rows * depth * sizeof(uint16_t));
    std::memcpy(&panel[lanes], halves.data(), depth * lanes * sizeof(uint16_t));
    float* x = Out(rows * depth);
    decoder().widen_fp16(reinterpret_cast<const std::byte*>(In(narrow)), rows * depth, x);
    auto* y = reinterpret_cast<std::byte*>(Out(rows * columns / 2));
    decoder().dense({x, depth, reinterpret_cast<const std::byte*>(In(panel)), FloatType::kFp16, rows, depth, columns, y,
                     columns, -5, 2000});
    for (size_t i = 0; i < rows * columns; ++i) {
      float sum = 3;
      for (size_t k = 0; k < depth; ++k) sum += integer(i / columns * depth + k) * integer(k * lanes + i % columns);
      uint16_t found = 0;
      std::memcpy(&found, y + i * sizeof(found), sizeof(found));
      EXPECT_EQ(Fp16ToFloat(found), std::clamp(sum, -5.0F, 2000.0F));
    }
  }
}

TEST_P(DecoderKernelsTest, RopeOfNeighbours) {
  for (const size_t pairs : {1, 4, 12, 32, 37}) {
    const std::vector<float> x = Random(2 * pairs), cosines = Random(pairs), sines = Random(pairs);
    float* y = Out(2 * pairs);
    decoder().rope_interleaved({In(x), pairs, In(cosines), In(sines), 0, y});
    for (size_t i = 0; i < pairs; ++i) {
      EXPECT_EQ(y[2 * i], x[2 * i] * cosines[i] - x[2 * i + 1] * sines[i]);
      EXPECT_EQ(y[2 * i + 1], x[2 * i + 1] * cosines[i] + x[2 * i] * sines[i]);
    }
  }
}

TEST_P(DecoderKernelsTest, RopeOfHalves) {
  for (const size_t half : {1, 4, 12, 32, 37}) {
    const std::vector<float> x = Random(2 * half), table = Random(2 * half);
    float* y = Out(2 * half);
    const float* cosines = In(table);
    decoder().rope_halves({In(x), half, cosines, cosines + half, 0, y});
    for (size_t i = 0; i < half; ++i) {
      EXPECT_NEAR(y[i], double{x[i]} * table[i] - double{x[half + i]} * table[half + i], 1e-5);
      EXPECT_NEAR(y[half + i], double{x[half + i]} * table[i] + double{x[i]} * table[half + i], 1e-5);
    }
  }
}

TEST_P(DecoderKernelsTest, Swiglu) {
  std::vector<float> gate = {0, 1e30F, -1e30F, 88, -88, 1e-30F};
  for (int i = -1000; i <= 1000; ++i) gate.push_back(static_cast<float>(i) * 0.0831F);
  const std::vector<float> up = Random(gate.size());
  float* y = Out(gate.size());
  decoder().swiglu(In(gate), In(up), gate.size(), y);
  for (size_t i = 0; i < gate.size(); ++i) {
    const double expected = gate[i] / (1 + std::exp(-double{gate[i]})) * up[i];
    EXPECT_NEAR(y[i], expected, 1e-6 * std::abs(expected) + 1e-35) << gate[i];
  }
}

TEST_P(DecoderKernelsTest, Product) {
  for (int trial = 0; trial < 40; ++trial) {
    const size_t rows = 1 + random_() % 8, depth = 1 + random_() % 20, columns = 1 + random_() % 150;
    const std::vector<float> left = Random(rows * depth), right = Random(depth * columns);
    float* output = Out(rows * columns);
    decoder().multiply({In(left), In(right), rows, depth, columns, output});
    for (size_t at = 0; at < rows * columns; ++at) {
      double expected = 0;
      for (size_t i = 0; i < depth; ++i)
        expected += double{left[at / columns * depth + i]} * right[i * columns + at % columns];
      ASSERT_NEAR(output[at], expected, 2e-4) << rows << "x" << depth << "x" << columns;
    }
  }
}

}  // namespace
}  // namespace tare::testing
