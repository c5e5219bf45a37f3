#include "backend/engines/weight_sources.h"

#include "kernels/float16.h"

namespace tare {
namespace {

// A scale is judged by its upper 16 bits, which hold its sign and exponent: those in `mask` must lie in [least, end).
struct GoodBits {
  uint16_t mask, least, end;
};

// Checks the 16 bits at `first`, `first + stride` and so on. A compile-time stride lets the loop vectorize.
std::optional<size_t> FindBadBits(Bytes table, size_t first, auto stride, GoodBits good) {
  const size_t count = table.size() / stride;
  const auto breaks = [&](size_t i) {
    const auto bits = LoadUnaligned<uint16_t>(table, first + stride * i);
    return static_cast<uint16_t>((bits & good.mask) - good.least) >= static_cast<uint16_t>(good.end - good.least);
  };
  uint16_t any = 0;  // a pass without an early exit vectorizes
  for (size_t i = 0; i < count; ++i) any |= breaks(i);
  for (size_t i = 0; any != 0; ++i) {
    if (breaks(i)) return i;
  }
  return std::nullopt;
}

}  // namespace

std::vector<ConstantSlice> WeightSlices(const Graph& graph, const Node& node) {
  std::vector<ConstantSlice> slices;
  for (size_t i = 1; i < node.inputs.size(); ++i) {
    const Value& value = graph.input(node, i);
    slices.push_back(*value.data);
    if (value.quantization.scales) slices.push_back(*value.quantization.scales);
  }
  return slices;
}

WeightBytes WeightBytes::Of(const Graph& graph, const Node& node, std::span<const SharedBytes> sources) {
  const bool has_scales = graph.input(node, 1).quantization.scales.has_value();
  return {.weights = sources[0].bytes,
          .scales = has_scales ? sources[1].bytes : Bytes(),
          .bias = node.inputs.size() > 2 ? sources[has_scales ? 2 : 1].bytes : Bytes()};
}

Fingerprint FingerprintOperands(const Graph& graph, const Node& node) {
  Fingerprint fingerprint;
  fingerprint.Add(node.op, graph.input(node, 0).type);
  const Value& weights = graph.input(node, 1);
  for (size_t extent : weights.shape) fingerprint.Add(uint64_t{extent});
  fingerprint.Add(weights.type, weights.quantization.scale, weights.quantization.zero_point,
                  weights.quantization.group_size);
  if (const auto* product = std::get_if<Product>(&node.attributes)) fingerprint.Add(uint8_t{product->transposed});
  if (const auto* convolution = std::get_if<Convolution>(&node.attributes)) fingerprint.Add(*convolution);
  if (node.inputs.size() > 2) fingerprint.Add(graph.input(node, 2).type);
  return fingerprint;
}

std::optional<BadScale> FindBadScale(kernels::WeightFormat format, Bytes scales, ScaleRule rule) {
  constexpr uint16_t kFp16Infinity = 0x7c00, kBf16Infinity = 0x7f80, kBf16LeastNormal = 0x0080;
  const kernels::FormatTraits& traits = TraitsOf(format);
  const bool fp16 = traits.scale_type == kernels::ScaleType::kGroupFp16;
  const uint16_t infinity = fp16 ? kFp16Infinity : kBf16Infinity;
  const GoodBits good =
      rule == ScaleRule::kFinite ? GoodBits{0x7fff, 0, infinity} : GoodBits{0xffff, kBf16LeastNormal, infinity};
  const size_t stride = traits.has_groups() ? traits.record_bytes() : sizeof(float);
  size_t first = traits.has_groups() ? 0 : sizeof(uint16_t);  // the upper half of an fp32 is a bf16
  const auto find = [&] {
    if (stride == 2) return FindBadBits(scales, first, std::integral_constant<size_t, 2>(), good);
    return FindBadBits(scales, first, stride, good);
  };
  std::optional<size_t> bad = find();
  if (!bad && traits.has_offsets) {
    first = traits.offset_scale_at();
    bad = find();
  }
  if (!bad) return std::nullopt;
  if (!traits.has_groups()) return BadScale{*bad, LoadUnaligned<float>(scales, stride * *bad)};
  return BadScale{*bad, (fp16 ? Fp16ToFloat : Bf16ToFloat)(LoadUnaligned<uint16_t>(scales, first + stride * *bad))};
}

Status CheckScales(const Graph& graph, const Value& weights, Bytes scales, ScaleRule rule) {
  const bool grouped = HasGroupScales(weights.type);
  // Every type that is scaled by channel has qc8's table of fp32 scales.
  const std::optional<BadScale> bad =
      FindBadScale(grouped ? *WeightFormatOf(weights.type) : kernels::WeightFormat::kQc8, scales, rule);
  if (!bad) return {};
  const size_t groups = grouped ? weights.shape[1] / weights.quantization.group_size : 1;
  return BadModel("'", graph.name(*weights.data), "' has scale ", bad->value, " in channel ", bad->index / groups,
                  ", block ", bad->index % groups, " (of '", graph.name(*weights.quantization.scales), "'); ",
                  rule == ScaleRule::kFinite ? "scales must be finite" : "XNNPACK needs positive, normal scales");
}

}  // namespace tare
