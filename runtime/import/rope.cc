#include "runtime/import/rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace tare::importer {
namespace {

struct FrequencyScaler {
  double operator()(std::monostate) const { return frequency; }
  double operator()(const LinearScaling& scaling) const { return frequency / scaling.factor; }

  double operator()(const Llama3Scaling& scaling) const {
    const double rotations = scaling.original_context * frequency / (2 * std::numbers::pi);
    if (rotations >= scaling.high_frequency_factor) return frequency;
    if (rotations <= scaling.low_frequency_factor) return frequency / scaling.factor;
    return std::lerp(
        frequency / scaling.factor, frequency,
        (rotations - scaling.low_frequency_factor) / (scaling.high_frequency_factor - scaling.low_frequency_factor));
  }

  double operator()(const YarnScaling& scaling) const {
    // The pair that rotates so often in the original context.
    const auto pair_with = [&](double rotations) {
      return size * std::log(scaling.original_context / (rotations * 2 * std::numbers::pi)) / (2 * std::log(base));
    };
    const double fast = pair_with(scaling.beta_fast), slow = pair_with(scaling.beta_slow);
    const double first = std::max(scaling.truncate ? std::floor(fast) : fast, 0.0);
    const double last = std::min(scaling.truncate ? std::ceil(slow) : slow, size - 1);
    const double slowed = std::clamp((pair - first) / (last != first ? last - first : 0.001), 0.0, 1.0);
    return std::lerp(frequency, frequency / scaling.factor, slowed);
  }

  double base, size, pair, frequency;
};

}  // namespace

Result<std::vector<float>> RopeFrequencies(const Rope& rope, size_t rotated_size,
                                           const std::vector<float>& freq_factors) {
  std::vector<float> frequencies(rotated_size / 2);
  if (!freq_factors.empty() && freq_factors.size() != frequencies.size()) {
    return BadModel("the rotary scaling has ", freq_factors.size(), " factors for ", frequencies.size(),
                    " frequencies");
  }
  for (size_t i = 0; i < frequencies.size(); ++i) {
    const auto size = static_cast<double>(rotated_size), pair = static_cast<double>(i);
    const double frequency = std::pow(rope.base, -2 * pair / size) / (freq_factors.empty() ? 1 : freq_factors[i]);
    frequencies[i] = static_cast<float>(std::visit(FrequencyScaler{rope.base, size, pair, frequency}, rope.scaling));
    if (!std::isfinite(frequencies[i]) || !std::isfinite(static_cast<float>(rope.attention_factor)))
      return BadModel("the rotary base or scaling is not valid");
  }
  return frequencies;
}

double YarnAttentionFactor(double factor, double weight) {
  return factor <= 1 ? 1 : 0.1 * weight * std::log(factor) + 1;
}

}  // namespace tare::importer
