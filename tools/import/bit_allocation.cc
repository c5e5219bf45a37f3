#include "tools/import/bit_allocation.h"

#include <algorithm>
#include <cstdlib>
#include <queue>
#include <sstream>
#include <vector>

#include "tools/import/quantize.h"

namespace tare::tools {
namespace {

using kernels::WeightFormat;

// A format, and the share of the weights' power that it turns into noise.
struct Rung {
  WeightFormat format;
  double noise;
};
constexpr Rung kBlockLadder[] = {{WeightFormat::kQn4, 58e-4}, {WeightFormat::kQh5, 18e-4}, {WeightFormat::kQm5, 12e-4}, {WeightFormat::kQc8, 1e-4}};
constexpr Rung kSuperblockLadder[] = {{WeightFormat::kQk4, 50e-4}, {WeightFormat::kQk5, 13e-4}, {WeightFormat::kQk6, 3.2e-4}, {WeightFormat::kQc8, 1e-4}};

bool HasSuperblocks(const FloatMatrix& matrix) { return matrix.columns % kernels::kSuperblockDepth == 0; }

std::span<const Rung> LadderOf(const FloatMatrix& matrix) { return HasSuperblocks(matrix) ? kSuperblockLadder : kBlockLadder; }

double BytesAt(const FloatMatrix& matrix, size_t rung) {
  const DataType type = TypeOf(LadderOf(matrix)[rung].format);
  return static_cast<double>(ByteSize(type, {matrix.rows, matrix.columns}) + ScaleBytes(type, matrix.rows, matrix.columns));
}

double Sensitivity(const MatrixPlace& place, size_t layers) { return 1; }

// Q4_K and Q6_K, or Q5_0 and Q8_0 for rows that are not whole superblocks. The larger goes to the output, and to the
// values and the down projections of the outer eighths of the layers and every third one between.
double BytesInQ4KM(const FloatMatrix& matrix, size_t layers) {
  const auto [role, layer] = matrix.place;
  const bool is_favored_layer = layer < layers / 8 || layer >= 7 * layers / 8 || (layer - layers / 8) % 3 == 2;
  const bool is_larger = role == MatrixRole::kOutput || (is_favored_layer && (role == MatrixRole::kValue || role == MatrixRole::kDown));
  const double bits = HasSuperblocks(matrix) ? (is_larger ? 6.5625 : 4.5) : (is_larger ? 8.5 : 5.5);
  return static_cast<double>(matrix.rows * matrix.columns) * bits / 8;
}

}  // namespace

// Each step takes the matrix up a rung that removes the most loss for a byte.
MatrixTypes AllocateBits(std::span<const FloatMatrix> matrices, uint64_t reserved_bytes) {
  size_t layers = 0;
  for (const FloatMatrix& matrix : matrices) layers = std::max(layers, matrix.place.layer + 1);
  double spare_bytes = -static_cast<double>(reserved_bytes);
  std::vector<size_t> rungs(matrices.size());
  const auto cost = [&](size_t i) { return BytesAt(matrices[i], rungs[i] + 1) - BytesAt(matrices[i], rungs[i]); };
  std::priority_queue<std::pair<double, size_t>> steps;
  const auto offer = [&](size_t i) {
    const std::span<const Rung> above = LadderOf(matrices[i]).subspan(rungs[i]);
    if (above.size() > 1) steps.emplace(Sensitivity(matrices[i].place, layers) * (above[0].noise - above[1].noise) / cost(i), i);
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
    ++rungs[i];
    offer(i);
  }
  MatrixTypes types;
  for (size_t i = 0; i < matrices.size(); ++i) types[matrices[i].name] = TypeOf(LadderOf(matrices[i])[rungs[i]].format);
  // TRIAL
  if (const char* trial = std::getenv("TRIAL")) {
    std::istringstream in(trial);
    int role; size_t first, last; std::string name;
    while (in >> role >> first >> last >> name)
      for (const FloatMatrix& m : matrices)
        for (size_t f = 0; f < kernels::kWeightFormats; ++f)
          if ((role < 0 || role == int(m.place.role)) && m.place.layer >= first && m.place.layer <= last && name == kernels::kFormats[f].name && (HasSuperblocks(m) || !kernels::kFormats[f].has_factors())) types[m.name] = TypeOf(WeightFormat(f));
  }
  // END
  return types;
}

}  // namespace tare::tools
