#include "backend/engines/weight_sources.h"

#include "backend/base/float16.h"

namespace tare {
namespace {

// Scales are judged by their upper 16 bits, which fp32 and bf16 share: sign, exponent, 7 bits of fraction.
template <ScaleRule rule>
bool Breaks(uint16_t upper_bits) {
  if constexpr (rule == ScaleRule::kFinite) return (upper_bits & 0x7f80) == 0x7f80;
  return static_cast<uint16_t>(upper_bits - 0x0080) >= 0x7f00;
}

template <ScaleRule rule, size_t width>
std::optional<size_t> FindBadScale(Bytes scales) {
  const size_t count = scales.size() / width;
  const auto breaks = [&](size_t i) { return Breaks<rule>(LoadUnaligned<uint16_t>(scales, width * (i + 1) - 2)); };
  uint16_t any = 0;  // a pass without an early exit vectorizes
  for (size_t i = 0; i < count; ++i) any |= breaks(i);
  for (size_t i = 0; any != 0; ++i) {
    if (breaks(i)) return i;
  }
  return std::nullopt;
}

template <size_t width>
std::optional<size_t> FindBadScale(Bytes scales, ScaleRule rule) {
  return rule == ScaleRule::kFinite ? FindBadScale<ScaleRule::kFinite, width>(scales)
                                    : FindBadScale<ScaleRule::kPositiveNormal, width>(scales);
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

Status CheckScales(const Graph& graph, const Value& weights, Bytes scales, ScaleRule rule) {
  const bool grouped = weights.type == DataType::kQbint4;
  const std::optional<size_t> bad = grouped ? FindBadScale<2>(scales, rule) : FindBadScale<4>(scales, rule);
  if (!bad) return {};
  const size_t groups = grouped ? weights.shape[1] / weights.quantization.group_size : 1;
  const float scale =
      grouped ? Bf16ToFloat(LoadUnaligned<uint16_t>(scales, 2 * *bad)) : LoadUnaligned<float>(scales, 4 * *bad);
  return BadModel("'", graph.name(*weights.data), "' has scale ", scale, " in channel ", *bad / groups, ", block ",
                  *bad % groups, " (of '", graph.name(*weights.quantization.scales), "'); ",
                  rule == ScaleRule::kFinite ? "scales must be finite" : "XNNPACK needs positive, normal scales");
}

}  // namespace tare
