#pragma once

// Rotary position embeddings (RoPE), and the ways in which models stretch them over a longer context.

#include <cstdint>
#include <variant>
#include <vector>

#include "backend/base/status.h"

namespace tare::importer {

struct LinearScaling {
  double factor;
};
// These two scale down the low frequencies, keep the high ones, and interpolate between.
struct Llama3Scaling {
  double factor, low_frequency_factor, high_frequency_factor, original_context;
};
struct YarnScaling {
  double factor, original_context;
  double beta_fast = 32, beta_slow = 1;
  bool truncate = true;
};

struct Rope {
  double base = 10000;
  double partial_rotary_factor = 1;  // the fraction of each head that is rotated
  uint32_t size = 0;                 // the same as a count, if it is stated so
  std::variant<std::monostate, LinearScaling, Llama3Scaling, YarnScaling> scaling;
  double attention_factor = 1;  // multiplies the cosines and sines

  // A divisor for each frequency, or none. LongRoPE has a second set, for sequences past `short_context`.
  std::vector<float> freq_factors, long_freq_factors;
  uint32_t short_context = 0;

  size_t RotatedSize(size_t head_size) const {
    return size != 0 ? size : static_cast<size_t>(static_cast<double>(head_size) * partial_rotary_factor);
  }
};

// One for each pair of the rotated elements.
Result<std::vector<float>> RopeFrequencies(const Rope& rope, size_t rotated_size,
                                           const std::vector<float>& freq_factors);

// What YaRN multiplies the cosines and sines by.
double YarnAttentionFactor(double factor, double weight = 1);

}  // namespace tare::importer
