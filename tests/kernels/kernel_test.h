// The fixture that runs a test on every kernel: each set of the table that this CPU runs, in each weight format.
#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <vector>

#include "backend/engines/native/quantized_linear.h"
#include "tests/kernels/reference.h"

namespace tare::testing {

struct KernelCase {
  std::string name;
  kernels::KernelSet set;
  kernels::WeightFormat format;
  kernels::Scaling scaling = kernels::Scaling::kPerRow;
};

// One case for each set.
std::vector<KernelCase> AllSets();
std::vector<KernelCase> AllKernelCases(kernels::Scaling scaling = kernels::Scaling::kPerRow);
inline void PrintTo(const KernelCase& kernel, std::ostream* out) { *out << kernel.name; }

class KernelTest : public ::testing::TestWithParam<KernelCase> {
 protected:
  struct RunOptions {
    kernels::FloatType input = kernels::FloatType::kFp32;
    kernels::Output output;  // Without its data.
    pthreadpool_t pool = nullptr;
  };

  // Three threads, so that work divides unevenly.
  pthreadpool_t pool();
  kernels::WeightFormat format() const { return GetParam().format; }
  // The channels that the path for many rows takes at once.
  size_t strip_channels() const {
    return GetParam().set.For(format(), GetParam().scaling).panels_together * kernels::kPanelChannels;
  }
  size_t tile_rows() const { return GetParam().set.For(format(), GetParam().scaling).activations.tile_rows; }
  // The fewest that take that path. A set with strips of four panels streams two tiles.
  size_t many_rows() const { return (strip_channels() == 4 * kernels::kPanelChannels ? 2 : 1) * tile_rows() + 1; }

  // A format with groups rounds the depth up to whole ones. With factors they are superblocks.
  Layer RandomLayer(size_t channels, size_t depth, size_t group_size = 32);
  QuantizedLinear Linear(const Layer& layer) const { return {GetParam().set, layer.shape, GetParam().scaling}; }

  // Every buffer these hand to a kernel ends at a guard page, and is read-only if it is an input.
  std::vector<std::byte> Pack(const Layer& layer, pthreadpool_t pool = nullptr, int fill = 0xA5) const;
  std::vector<float> Multiply(const Layer& layer, const std::vector<float>& input, const RunOptions& options) const;

  std::mt19937 random_{20240607};

 private:
  std::unique_ptr<pthreadpool, decltype(&pthreadpool_destroy)> pool_{nullptr, pthreadpool_destroy};
};

}  // namespace tare::testing
