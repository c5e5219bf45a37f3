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
// These two slow the slow frequencies, keep the fast ones, and blend those between.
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
  double share = 1;   // of a head, from its start, that is rotated
  uint32_t size = 0;  // the same as a count, if it is stated so
  std::variant<std::monostate, LinearScaling, Llama3Scaling, YarnScaling> scaling;
  double magnitude = 1;  // of the cosines and sines

  // One for each frequency, or none. LongRoPE has a second set, for sequences past `short_context`.
  std::vector<float> divisors, long_divisors;
  uint32_t short_context = 0;

  size_t RotatedSize(size_t head_size) const {
    return size != 0 ? size : static_cast<size_t>(static_cast<double>(head_size) * share);
  }
};

// One for each pair of the rotated elements.
Result<std::vector<float>> RopeFrequencies(const Rope& rope, size_t rotated_size, const std::vector<float>& divisors);

// What YaRN multiplies the cosines and sines by.
double YarnMagnitude(double factor, double weight = 1);

}  // namespace tare::importer
