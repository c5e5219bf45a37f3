#pragma once

// Seeded weights and inputs, and plain float64 arithmetic on them. Benchmarks use these too.

#include <random>
#include <span>
#include <string>
#include <vector>

#include "backend/graph/builder.h"
#include "tools/tensors/array.h"

namespace tare::test {

using Random = std::mt19937;
using tools::Array;

// From `least` to `most`, both included. The same on every standard library.
inline size_t Between(Random& random, size_t least, size_t most) { return least + random() % (most - least + 1); }
// From -1 to 1.
std::vector<float> RandomFloats(Random& random, size_t count);

// Rounds to fp16 or to the nearest integer where the type needs it.
Array MakeArray(DataType type, const Shape& shape, std::span<const float> numbers);
Array RandomArray(Random& random, const Shape& shape, DataType type = DataType::kFp32);
std::vector<double> Numbers(const Array& array);

// An [n, k] matrix in one of the weight formats, with an optional bias.
struct Layer {
  DataType type = DataType::kQbint4;
  size_t n = 0;
  size_t k = 0;
  size_t group_size = 32;
  std::vector<std::byte> weights;
  std::vector<float> scales;  // per group or per channel; for qb4, exact in bf16
  std::vector<float> bias;

  static Layer Make(Random& random, DataType type, size_t n, size_t k, bool with_bias = true, size_t group_size = 32);

  double weight(size_t channel, size_t position) const;
  // One row times the matrix, plus the bias.
  std::vector<double> Apply(std::span<const double> row) const;

  // The constants are called `name`, `name`.scales and `name`.bias.
  std::vector<ValueId> AddOperands(GraphBuilder& builder, const std::string& name, ValueId input) const;
  // With dynamic quantization of the input if the weights are quantized.
  ValueId AddTo(GraphBuilder& builder, const std::string& name, ValueId input) const;
};

// How much of a row's scaling is rounded to fp16: nothing, the multiplier, or that and each product.
enum class Scaling : uint8_t { kFp32, kFp16Multiplier, kFp16Products };

// A row as it is after dynamic quantization to int8 and back.
std::vector<double> Requantize(std::span<const double> row, Scaling scaling = Scaling::kFp32);

// qb4, qc8 and fp32 layers and a constant addend, on [<=8, 64] input: four cache entries, under 16 KiB in all.
Graph SmallModel(uint32_t seed);
inline constexpr size_t kSmallModelEntries = 4;

}  // namespace tare::test
