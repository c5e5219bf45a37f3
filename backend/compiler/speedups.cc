#include "backend/compiler/speedups.h"

#include <algorithm>

namespace tare {
namespace {

using enum kernels::WeightFormat;

enum class Evidence : uint8_t {
  kMeasured,  // By scripts/bench, over ExecuTorch's delegate.
  kModelled,  // By scripts/bench-arm, over KleidiAI.
};
using enum Evidence;

struct Speedup {
  std::string_view kernel_set;
  kernels::WeightFormat format;
  size_t least_group_size;
  float one_row, many_rows;
  Evidence evidence;
};

// The worst figure of any core and thread count, rounded down. The first row that fits a layer counts.
constexpr Speedup kSpeedups[] = {
    {"avx512_vnni", kQb4, 128, 1.25F, 1.1F, kMeasured}, {"avx512_vnni", kQb4, 32, 1.25F, 1.2F, kMeasured},
    {"avx512_vnni", kQc4, 0, 1.25F, 1.05F, kMeasured},  {"avx512_vnni", kQc8, 0, 1.15F, 1.45F, kMeasured},
    {"avx2", kQb4, 128, 1.8F, 2.4F, kMeasured},         {"avx2", kQb4, 32, 2.05F, 2.65F, kMeasured},
    {"avx2", kQc4, 0, 2.0F, 2.55F, kMeasured},          {"avx2", kQc8, 0, 1.7F, 1.25F, kMeasured},
    {"neon_i8mm", kQb4, 128, 1.4F, 1.15F, kModelled},   {"neon_i8mm", kQb4, 32, 1.2F, 1.25F, kModelled},
    {"neon_i8mm", kQc8, 0, 1.0F, 1.0F, kModelled},      {"neon_dot", kQb4, 128, 1.2F, 1.0F, kModelled},
    {"neon_dot", kQb4, 32, 1.25F, 0.95F, kModelled},    {"neon_dot", kQc8, 0, 1.1F, 0.95F, kModelled},
};

// The cycle model leaves out cache misses, so a modelled speedup must be larger than a measured one to count.
constexpr float kLeastModelledSpeedup = 1.1F;

}  // namespace

bool IsNativeFaster(std::string_view kernel_set, kernels::WeightFormat format, size_t group_size, RowRange rows) {
  const Speedup* found = std::ranges::find_if(kSpeedups, [&](const Speedup& row) {
    return row.kernel_set == kernel_set && row.format == format && row.least_group_size <= group_size;
  });
  if (found == std::end(kSpeedups)) return false;
  const bool is_slower = (rows.least <= 1 && found->one_row < 1) || (rows.most > 1 && found->many_rows < 1);
  // A speedup for one row or for many decides for both, so that prefill and decode share their packed weights.
  const float speedup = std::max(found->one_row, found->many_rows);
  return !is_slower && speedup >= (found->evidence == kModelled ? kLeastModelledSpeedup : 1);
}

bool WasMeasured(std::string_view kernel_set) {
  return std::ranges::any_of(
      kSpeedups, [&](const Speedup& row) { return row.kernel_set == kernel_set && row.evidence == kMeasured; });
}

}  // namespace tare
