#include "tests/support/layers.h"

#include <cmath>

#include "kernels/float16.h"

namespace tare::test {
namespace {

// To nearest even, for numbers within fp16's range.
uint16_t ToFp16(float number) {
  const int exponent = std::max(std::ilogb(number == 0 ? 0x1p-14f : number), -14);
  const auto steps = static_cast<int>(std::nearbyint(std::ldexp(std::abs(number), 10 - exponent)));
  return (std::signbit(number) ? 0x8000 : 0) | (((exponent + 14) << 10) + steps);
}

template <typename T>
void Put(Array& array, size_t index, T value) {
  std::memcpy(&array.bytes[index * sizeof(T)], &value, sizeof(T));
}

}  // namespace

std::vector<float> RandomFloats(Random& random, size_t count) {
  std::vector<float> numbers(count);
  for (float& number : numbers) number = static_cast<float>(random() >> 8) * 0x1p-23f - 1;
  return numbers;
}

Array MakeArray(DataType type, const Shape& shape, std::span<const float> numbers) {
  Array array = Array::Zeros(tools::ElementType::Of(static_cast<tare_type>(type)), shape);
  for (size_t i = 0; i < array.size(); ++i) {
    if (type == DataType::kFp32) {
      Put(array, i, numbers[i]);
    } else if (array.type.size == 2) {
      Put(array, i, type == DataType::kFp16 ? ToFp16(numbers[i]) : TruncateToBf16(numbers[i]));
    } else {
      const int64_t integer = std::lrint(numbers[i]);
      std::memcpy(&array.bytes[i * array.type.size], &integer, array.type.size);
    }
  }
  return array;
}

Array RandomArray(Random& random, const Shape& shape, DataType type) {
  std::vector<float> numbers = RandomFloats(random, shape.element_count());
  if (type >= DataType::kInt32) std::ranges::for_each(numbers, [](float& number) { number *= 127; });
  return MakeArray(type, shape, numbers);
}

std::vector<double> Numbers(const Array& array) {
  std::vector<double> numbers(array.size());
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = array.at(i);
  return numbers;
}

Layer Layer::Make(Random& random, DataType type, size_t n, size_t k, bool with_bias, size_t group_size) {
  Layer layer{type, n, k, type == DataType::kQbint4 ? group_size : k};
  if (with_bias) layer.bias = RandomFloats(random, n);
  if (!HasScaleTable(type)) {
    layer.weights = RandomArray(random, {n, k}, type).bytes;
    return layer;
  }
  layer.weights.resize(ByteSize(type, {n, k}));
  for (std::byte& byte : layer.weights) byte = static_cast<std::byte>(random());
  layer.scales = RandomFloats(random, n * k / layer.group_size);
  const float typical = (IsFourBit(type) ? 0.2f : 0.0125f) / std::sqrt(static_cast<float>(k));
  for (float& scale : layer.scales) scale = Bf16ToFloat(TruncateToBf16((1 + scale / 2) * typical));
  return layer;
}

double Layer::weight(size_t channel, size_t position) const {
  const size_t index = channel * k + position;
  if (type == DataType::kFp32) return LoadUnaligned<float>(weights, 4 * index);
  if (type == DataType::kFp16) return Fp16ToFloat(LoadUnaligned<uint16_t>(weights, 2 * index));
  const double scale = scales[index / group_size];
  if (type == DataType::kQcint8) return LoadUnaligned<int8_t>(weights, index) * scale;
  const int pair = LoadUnaligned<uint8_t>(weights, channel * ((k + 1) / 2) + position / 2);
  return ((position % 2 == 0 ? pair & 15 : pair >> 4) - 8) * scale;
}

std::vector<double> Layer::Apply(std::span<const double> row) const {
  std::vector<double> result(n);
  for (size_t channel = 0; channel < n; ++channel) {
    for (size_t position = 0; position < k; ++position) result[channel] += row[position] * weight(channel, position);
    if (!bias.empty()) result[channel] += bias[channel];
  }
  return result;
}

std::vector<ValueId> Layer::AddOperands(GraphBuilder& builder, const std::string& name, ValueId input) const {
  std::vector<ValueId> operands = {input};
  if (type == DataType::kQbint4) {
    std::vector<uint16_t> bf16(scales.size());
    std::ranges::transform(scales, bf16.begin(), TruncateToBf16);
    operands.push_back(builder.Qb4Constant(name, {n, k}, weights, bf16, group_size));
  } else if (HasChannelScales(type)) {
    operands.push_back(builder.PerChannelConstant(name, type, {n, k}, weights, scales));
  } else {
    operands.push_back(builder.Constant(name, type, {n, k}, weights));
  }
  const DataType bias_type = type == DataType::kFp16 ? type : DataType::kFp32;
  if (!bias.empty())
    operands.push_back(builder.Constant(name + ".bias", bias_type, {n}, MakeArray(bias_type, {n}, bias).bytes));
  return operands;
}

ValueId Layer::AddTo(GraphBuilder& builder, const std::string& name, ValueId input) const {
  return builder.Add(Op::kLinear,
                     AddOperands(builder, name, HasScaleTable(type) ? builder.QuantizeRows(input) : input));
}

std::vector<double> Requantize(std::span<const double> row, Scaling scaling) {
  const auto low = static_cast<float>(std::min(0.0, std::ranges::min(row)));
  const auto high = static_cast<float>(std::max(0.0, std::ranges::max(row)));
  const float gain = low == high ? 1 : 255 / (high - low);
  const float from_low = -128 + low * gain;
  const float from_high = 127 + high * gain;
  const float zero =
      std::nearbyint(std::clamp(from_low + from_high > 0 ? -128 - low * gain : 127 - high * gain, -128.f, 127.f));
  const float step = 1 / gain;
  const float multiplier = scaling == Scaling::kFp32 ? 1 / step : Fp16ToFloat(ToFp16(gain));
  std::vector<double> result;
  for (double x : row) {
    const float product = static_cast<float>(x) * multiplier;
    const float rounded = scaling == Scaling::kFp16Products ? Fp16ToFloat(ToFp16(product)) : product;
    const float code = std::clamp(std::nearbyint(rounded) + zero, -128.f, 127.f);
    result.push_back(static_cast<double>(code - zero) * step);
  }
  return result;
}

Graph SmallModel(uint32_t seed) {
  Random random(seed);
  GraphBuilder builder;
  ValueId x = builder.Input(DataType::kFp32, {8, 64}, /*dynamic_axes=*/1);
  x = Layer::Make(random, DataType::kQbint4, 48, 64).AddTo(builder, "first", x);
  x = builder.Add(Op::kAdd, {x, builder.Constant("addend", {48}, RandomFloats(random, 48))});
  x = Layer::Make(random, DataType::kQcint8, 32, 48).AddTo(builder, "second", x);
  builder.Output(Layer::Make(random, DataType::kFp32, 16, 32).AddTo(builder, "third", x));
  return *std::move(builder).Build();
}

}  // namespace tare::test
