#pragma once

// What the packing jobs of all engines have in common: a node's weights, their scales and its bias.

#include <span>
#include <vector>

#include "backend/graph/graph.h"

namespace tare {

// Each input after the first, followed by its scales if it has any.
std::vector<ConstantSlice> WeightSlices(const Graph& graph, const Node& node);

struct WeightBytes {
  Bytes weights;
  Bytes scales;  // empty without a table of scales
  Bytes bias;    // empty without a bias

  // `sources` holds the bytes of WeightSlices.
  static WeightBytes Of(const Graph& graph, const Node& node, std::span<const SharedBytes> sources);
};

// The types and shapes of a node's operands, as far as they can matter to a packer.
Fingerprint FingerprintOperands(const Graph& graph, const Node& node);

enum class ScaleRule { kPositiveNormal, kFinite };

struct BadScale {
  size_t index;  // counts the table's channels or groups
  float value;
};

// Looks through a table of scales, as a model holds it, for one that breaks the rule.
std::optional<BadScale> FindBadScale(kernels::WeightFormat format, Bytes scales, ScaleRule rule);

// The same as an error, which names the tensor, the channel and the block.
Status CheckScales(const Graph& graph, const Value& weights, Bytes scales, ScaleRule rule);

}  // namespace tare
