// A quantized linear layer in plain scalar code that shares nothing with the kernels. Tests and benchmarks check
// against it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <random>
#include <span>
#include <vector>

#include "kernels/kernels.h"

namespace tare::testing {

// Rounds to the nearest value that `type` can hold.
float RoundTo(kernels::FloatType type, double value);
std::vector<std::byte> Encode(kernels::FloatType type, std::span<const float> values);
std::vector<float> Decode(kernels::FloatType type, std::span<const std::byte> bytes);

// Values that `type` holds exactly. Rows differ in range, and some are all of one sign.
std::vector<float> RandomRows(kernels::FloatType type, size_t rows, size_t depth, std::mt19937& random);

struct QuantizedRow {
  std::vector<int> values;  // From -128 to 127.
  int zero_point;
  float scale;
};

// XNNPACK's dynamic quantization of a finite row.
QuantizedRow QuantizeRow(kernels::FloatType type, std::span<const float> row);

// A float64 result, and how far a correct fp32 computation can be from it.
struct Expected {
  double value;
  double tolerance;
};

// A layer's constants as a model stores them.
struct Layer {
  // Every byte of the weights is random, pad nibbles included.
  static Layer Random(const kernels::WeightShape& shape, std::mt19937& random);

  // Gives every weight the same value, every scale 1 and every bias 0. For codes that are stored in order.
  void Fill(int weight);
  // Gives every record a scale of 1, this factor and no offset.
  void FillRecords(int8_t factor);

  kernels::WeightSource source() const;
  // A weight's value is Weight * Scale + Offset.
  int Weight(size_t channel, size_t k) const;
  double Scale(size_t channel, size_t k) const;
  double Offset(size_t channel, size_t k) const;
  Expected Apply(const QuantizedRow& row, size_t channel) const;
  Expected ApplyPerBlock(std::span<const float> row, size_t channel) const;

  kernels::WeightShape shape;
  int zero_point = 8;
  std::vector<uint8_t> weights;
  std::vector<uint16_t> group_scales;  // Whole records.
  std::vector<float> channel_scales;
  std::vector<float> bias;  // May be empty.
};

}  // namespace tare::testing
