#include "tests/kernels/reference.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace tare::testing {
namespace {

using kernels::FloatType;
using kernels::WeightFormat;

uint16_t Fp16Bits(float value) {
  const int sign = std::signbit(value) ? 0x8000 : 0;
  const float magnitude = std::abs(RoundTo(FloatType::kFp16, value));
  if (!std::isfinite(magnitude)) return sign | (std::isnan(magnitude) ? 0x7E00 : 0x7C00);
  const int exponent = std::max(std::ilogb(magnitude), -14);
  return sign | (((exponent + 14) << 10) + static_cast<int>(std::ldexp(magnitude, 10 - exponent)));
}

float Fp16Value(uint16_t bits) {
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  float magnitude = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 31) magnitude = fraction == 0 ? INFINITY : NAN;
  return bits >> 15 ? -magnitude : magnitude;
}

size_t RecordWords(WeightFormat format) { return TraitsOf(format).record_bytes() / sizeof(uint16_t); }
bool HasBf16Scales(WeightFormat format) { return TraitsOf(format).scale_type == kernels::ScaleType::kGroupBf16; }

const uint16_t* RecordOf(const Layer& layer, size_t channel, size_t k) {
  return &layer.group_scales[(channel * layer.shape.depth + k) / layer.shape.group_size *
                             RecordWords(layer.shape.format)];
}

// `list` is 0 for the factors of the scale, and 1 for those of the offset.
int FactorOf(const Layer& layer, size_t channel, size_t k, size_t list) {
  const kernels::FormatTraits& traits = TraitsOf(layer.shape.format);
  if (!traits.has_factors()) return 1;
  const auto* factors = reinterpret_cast<const int8_t*>(RecordOf(layer, channel, k) + (traits.has_offsets ? 2 : 1));
  return factors[(list * 256 + k % 256) / traits.factor_depth];
}

// Of a block's 32 codes, four lie in the four bytes of a word, and the next four in the bits above them.
int BitsInPlane(const uint8_t* plane, size_t bits, size_t k) {
  return bits == 0 ? 0 : plane[k * bits / 32 * 4 + k % 4] >> (k / 4 * bits % 8) & ((1 << bits) - 1);
}

float Uniform(float low, float high, std::mt19937& random) {
  return low + (high - low) * static_cast<float>(random() >> 8) * 0x1p-24F;
}

}  // namespace

float RoundTo(FloatType type, double value) {
  if (type == FloatType::kFp32 || !std::isfinite(value)) return static_cast<float>(value);
  const double spacing = std::ldexp(1.0, std::max(std::ilogb(value), -14) - 10);
  const double rounded = std::nearbyint(value / spacing) * spacing;
  return static_cast<float>(std::abs(rounded) > 65504 ? rounded * INFINITY : rounded);
}

std::vector<std::byte> Encode(FloatType type, std::span<const float> values) {
  std::vector<std::byte> bytes(values.size() * ElementBytes(type));
  for (size_t i = 0; i < values.size(); ++i) {
    const uint32_t bits = type == FloatType::kFp32 ? std::bit_cast<uint32_t>(values[i]) : Fp16Bits(values[i]);
    std::memcpy(&bytes[i * ElementBytes(type)], &bits, ElementBytes(type));
  }
  return bytes;
}

std::vector<float> Decode(FloatType type, std::span<const std::byte> bytes) {
  std::vector<float> values(bytes.size() / ElementBytes(type));
  for (size_t i = 0; i < values.size(); ++i) {
    uint32_t bits = 0;
    std::memcpy(&bits, &bytes[i * ElementBytes(type)], ElementBytes(type));
    values[i] = type == FloatType::kFp32 ? std::bit_cast<float>(bits) : Fp16Value(bits);
  }
  return values;
}

std::vector<float> RandomRows(FloatType type, size_t rows, size_t depth, std::mt19937& random) {
  std::vector<float> values(rows * depth);
  for (size_t row = 0; row < rows; ++row) {
    const float center = Uniform(-2, 2, random), radius = Uniform(0.1F, 4, random);
    for (size_t k = 0; k < depth; ++k) {
      values[row * depth + k] = RoundTo(type, Uniform(center - radius, center + radius, random));
    }
  }
  return values;
}

QuantizedRow QuantizeRow(FloatType type, std::span<const float> row) {
  const float low = std::min(0.0F, *std::min_element(row.begin(), row.end()));
  const float high = std::max(0.0F, *std::max_element(row.begin(), row.end()));
  const float s = low == high ? 1.0F : 255.0F / (high - low);
  const float ideal_zero = (-128 + low * s) + (127 + high * s) > 0 ? -128 - low * s : 127 - high * s;

  QuantizedRow result = {.zero_point = static_cast<int>(std::lrint(std::clamp(ideal_zero, -128.0F, 127.0F))),
                         .scale = 1 / s};
  float multiplier = type == FloatType::kFp32 ? 1 / result.scale : RoundTo(type, s);
  if (std::isinf(multiplier)) multiplier = s;  // Where XNNPACK would lose an fp16 row.
  for (const float x : row) {
    result.values.push_back(std::clamp<int>(std::lrint(x * multiplier) + result.zero_point, -128, 127));
  }
  return result;
}

Layer Layer::Random(const kernels::WeightShape& shape, std::mt19937& random) {
  Layer layer = {.shape = shape};
  layer.weights.resize(shape.channels * shape.source_row_bytes());
  layer.group_scales.resize(shape.channels * shape.groups() * RecordWords(shape.format));
  layer.channel_scales.resize(HasGroups(shape.format) ? 0 : shape.channels);
  layer.bias.resize(shape.channels);
  for (uint8_t& byte : layer.weights) byte = random();
  for (size_t i = 0; i < layer.group_scales.size(); ++i) {
    const bool is_factors = i % RecordWords(shape.format) * 2 >= TraitsOf(shape.format).factors_at();
    layer.group_scales[i] = is_factors ? random()
                            : HasBf16Scales(shape.format)
                                ? std::bit_cast<uint32_t>(Uniform(0.002F, 0.05F, random)) >> 16
                                : Fp16Bits(Uniform(-0.05F, 0.05F, random));
  }
  for (float& scale : layer.channel_scales) scale = Uniform(0.002F, 0.05F, random);
  for (float& bias : layer.bias) bias = Uniform(-1, 1, random);
  return layer;
}

void Layer::Fill(int weight) {
  const int byte = WeightBits(shape.format) == 8 ? weight : ((weight + zero_point) & 15) * 0x11;
  std::fill(weights.begin(), weights.end(), byte);
  FillRecords(1);
}

void Layer::FillRecords(int8_t factor) {
  std::ranges::fill(group_scales, static_cast<uint8_t>(factor) * 0x101);
  for (size_t i = 0; i < group_scales.size(); i += RecordWords(shape.format)) {
    group_scales[i] = HasBf16Scales(shape.format) ? std::bit_cast<uint32_t>(1.0F) >> 16 : Fp16Bits(1);
    if (TraitsOf(shape.format).has_offsets) group_scales[i + 1] = 0;
  }
  std::fill(channel_scales.begin(), channel_scales.end(), 1.0F);
  bias.clear();
}

kernels::WeightSource Layer::source() const {
  return {.weights = weights.data(),
          .scales = HasGroups(shape.format) ? static_cast<const void*>(group_scales.data()) : channel_scales.data(),
          .bias = bias.empty() ? nullptr : bias.data(),
          .zero_point = zero_point};
}

int Layer::Weight(size_t channel, size_t k) const {
  if (IsStoredInPlanes(shape.format)) {
    const kernels::FormatTraits& traits = TraitsOf(shape.format);
    const size_t low_bits = traits.bits < 4 ? 2 : 4;
    const uint8_t* block = &weights[(channel * shape.depth + k) / 32 * 4 * traits.bits];
    const int code = BitsInPlane(block, low_bits, k % 32) |
                     BitsInPlane(block + 4 * low_bits, traits.bits - low_bits, k % 32) << low_bits;
    if (traits.levels != nullptr) return traits.levels[code];
    return traits.has_offsets ? code : code - (1 << traits.bits) / 2;
  }
  if (WeightBits(shape.format) == 8) return static_cast<int8_t>(weights[channel * shape.depth + k]);
  const int nibble = weights[channel * ((shape.depth + 1) / 2) + k / 2] >> (k % 2 * 4) & 15;
  if (zero_point == 8) return nibble - 8;
  return nibble < 8 ? nibble : nibble - 16;
}

double Layer::Scale(size_t channel, size_t k) const {
  if (!HasGroups(shape.format)) return channel_scales[channel];
  const uint16_t bits = *RecordOf(*this, channel, k);
  const double scale = HasBf16Scales(shape.format) ? std::bit_cast<float>(uint32_t{bits} << 16) : Fp16Value(bits);
  return scale * FactorOf(*this, channel, k, 0);
}

double Layer::Offset(size_t channel, size_t k) const {
  if (!TraitsOf(shape.format).has_offsets) return 0;
  return double{Fp16Value(RecordOf(*this, channel, k)[1])} * FactorOf(*this, channel, k, 1);
}

Expected Layer::Apply(const QuantizedRow& row, size_t channel) const {
  const size_t span = HasGroups(shape.format) ? kernels::kBlockDepth : shape.depth;
  double total = 0;
  double magnitude = 0;  // Bounds every value that a kernel rounds.
  for (size_t first = 0; first < shape.depth; first += span) {
    int64_t sum = 0, weight_sum = 0;
    for (size_t k = first; k < first + span; ++k) {
      const int64_t weight = Weight(channel, k);
      sum += weight * (row.values[k] - row.zero_point);
      weight_sum += weight;
    }
    const double scale = Scale(channel, first) * row.scale;
    total += scale * sum;
    // With groups, a zero point of up to 255 is carried through the float sums and taken out at the end.
    magnitude += scale * (std::abs(sum) + (HasGroups(shape.format) ? 2 * 255 * std::abs(weight_sum) : 0));
  }
  const double offset = bias.empty() ? 0 : bias[channel];
  const size_t roundings = shape.depth / span + 4;  // One for each scaled sum, and those of the last steps.
  return {.value = total + offset, .tolerance = 0x1p-24 * roundings * (magnitude + std::abs(offset))};
}

Expected Layer::ApplyPerBlock(std::span<const float> row, size_t channel) const {
  const double offset = bias.empty() ? 0 : bias[channel];
  double total = offset, magnitude = std::abs(offset);
  const kernels::FormatTraits& traits = TraitsOf(shape.format);
  const size_t scale_depth = traits.has_factors() ? 256 : 32,
               part_depth = traits.has_factors() ? traits.factor_depth : 32;
  size_t roundings = 4;
  float largest = 0;
  for (size_t first = 0; first < shape.depth; first += part_depth, roundings += traits.has_offsets ? 2 : 1) {
    if (first % scale_depth == 0) {
      largest = 0;
      for (size_t k = first; k < std::min(first + scale_depth, shape.depth); ++k)
        largest = std::max(largest, std::abs(row[k]));
    }
    int64_t sum = 0, code_sum = 0;
    for (size_t k = first; k < std::min(first + part_depth, shape.depth) && largest != 0; ++k) {
      const int64_t code = std::lrint(row[k] * (127 / largest));
      sum += code * Weight(channel, k);
      code_sum += code;
    }
    const double scale = Scale(channel, first) * (largest / 127);
    const double shift = Offset(channel, first) * (largest / 127) * code_sum;
    total += scale * sum + shift;
    // Kernels may carry an offset on the weights into the float sum, and take it out there.
    magnitude += std::abs(scale) * (std::abs(sum) + (std::abs(code_sum) << traits.level_bits())) + std::abs(shift);
  }
  return {.value = total, .tolerance = 0x1p-24 * roundings * magnitude};
}

}  // namespace tare::testing
