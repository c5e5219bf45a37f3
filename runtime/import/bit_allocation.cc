#include "runtime/import/bit_allocation.h"

#include <algorithm>
#include <array>
#include <queue>
#include <vector>

#include "kernels/layout.h"
#include "runtime/import/quantize.h"

namespace tare::importer {
namespace {

using kernels::WeightFormat;

// A format, and the share of the weights' power that it turns into noise.
struct Tier {
  WeightFormat format;
  double noise;
};
// K-quants are not among them: their activations share a scale over 256, which costs more than their weights gain.
constexpr Tier kTiers[] = {
    {WeightFormat::kQn4, 58e-4}, {WeightFormat::kQh5, 19e-4}, {WeightFormat::kQm5, 12e-4}, {WeightFormat::kQc8, 1e-4}};

// Once it is packed.
double BytesAt(const FloatMatrix& matrix, size_t tier) {
  const kernels::WeightShape shape{kTiers[tier].format, static_cast<size_t>(matrix.rows),
                                   static_cast<size_t>(matrix.columns), kImportGroupSize};
  return static_cast<double>(shape.panels()) * static_cast<double>(shape.panel_bytes());
}

// What the same noise adds to the KL divergence, for all the layers together if each were in the first eighth, between,
// or in the last eighth. Measured on SmolLM2, except for the convolution's and the embedding's.
std::array<double, 3> RoleSensitivity(MatrixRole role) {
  using enum MatrixRole;
  switch (role) {
    case kOutput:
      return {80, 80, 80};
    case kEmbedding:
      return {5, 5, 5};
    case kQuery:
    case kKey:
      return {16, 11, 11};
    case kValue:
      return {48, 32, 16};
    case kConvInput:
      return {30, 20, 20};
    case kMixerOutput:
      return {12, 8, 8};
    case kGate:
      return {22, 13, 13};
    case kUp:
      return {29, 18, 42};
    case kDown:
      return {120, 20, 77};  // the early ones make the massive activations that attention rests on
  }
  return {};
}

double Sensitivity(const MatrixPlace& place, size_t layers) {
  const bool is_in_layer = place.role != MatrixRole::kOutput && place.role != MatrixRole::kEmbedding;
  const size_t band = 8 * place.layer < layers ? 0 : 8 * (place.layer + 1) <= 7 * layers ? 1 : 2;
  return RoleSensitivity(place.role)[band] / static_cast<double>(is_in_layer ? layers : 1);
}

// Q4_K and Q6_K, or Q5_0 and Q8_0 for rows that are not whole superblocks. The larger goes to the output, and to the
// values and the down projections of the outer eighths of the layers and every third one between.
double BytesInQ4KM(const FloatMatrix& matrix, size_t layers) {
  const auto [role, layer] = matrix.place;
  const bool is_favored_layer = layer < layers / 8 || layer >= 7 * layers / 8 || (layer - layers / 8) % 3 == 2;
  const bool is_larger =
      role == MatrixRole::kOutput || (is_favored_layer && (role == MatrixRole::kValue || role == MatrixRole::kDown));
  const bool has_superblocks = matrix.columns % kernels::kSuperblockDepth == 0;
  const double bits = has_superblocks ? (is_larger ? 6.5625 : 4.5) : (is_larger ? 8.5 : 5.5);
  return static_cast<double>(matrix.rows * matrix.columns) * bits / 8;
}

}  // namespace

// Each step takes the matrix up a tier that removes the most loss for a byte.
MatrixTypes AllocateBits(std::span<const FloatMatrix> matrices) {
  size_t layers = 0;
  for (const FloatMatrix& matrix : matrices) layers = std::max(layers, matrix.place.layer + 1);
  // A tokenizer's tables may take this much more here than in a GGUF file, as Gemma's merges do.
  constexpr double kBytesForEachToken = 24;
  double spare_bytes = 0;
  for (const FloatMatrix& matrix : matrices) {
    if (matrix.place.role == MatrixRole::kOutput) spare_bytes -= kBytesForEachToken * static_cast<double>(matrix.rows);
  }
  std::vector<size_t> tiers(matrices.size());
  const auto cost = [&](size_t i) { return BytesAt(matrices[i], tiers[i] + 1) - BytesAt(matrices[i], tiers[i]); };
  std::priority_queue<std::pair<double, size_t>> steps;
  const auto offer = [&](size_t i) {
    const std::span<const Tier> above = std::span(kTiers).subspan(tiers[i]);
    if (above.size() > 1)
      steps.emplace(Sensitivity(matrices[i].place, layers) * (above[0].noise - above[1].noise) / cost(i), i);
  };
  for (size_t i = 0; i < matrices.size(); ++i) {
    spare_bytes += BytesInQ4KM(matrices[i], layers) - BytesAt(matrices[i], 0);
    offer(i);
  }
  while (!steps.empty()) {
    const size_t i = steps.top().second;
    steps.pop();
    if (cost(i) > spare_bytes) continue;
    spare_bytes -= cost(i);
    ++tiers[i];
    offer(i);
  }
  MatrixTypes types;
  for (size_t i = 0; i < matrices.size(); ++i) types[matrices[i].name] = TypeOf(kTiers[tiers[i]].format);
  return types;
}

}  // namespace tare::importer
