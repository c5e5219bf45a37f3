// The table of kernel sets, one for each instruction set.
//
// Each set is one file, compiled with its own flags, and is chosen once at run time from the CPU's features. Dispatch,
// tests and benchmarks all walk this table, so no kernel goes untested. A kernel allocates nothing, starts no thread
// and keeps no state: the engine does all that.
//
// A GEMM multiplies activations [rows, depth] by weights [channels, depth], which BLAS calls M, K and N.
// docs/kernels.md has the other terms, such as panel, block and tile.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>

#include "kernels/decoder_kernels.h"
#include "kernels/layout.h"

namespace tare::kernels {

// Weights as models store them. No pointer needs alignment, and nothing is read past an array's end.
struct WeightSource {
  const void* weights = nullptr;  // Row-major [channels, depth], as formats.h says. Rows start on whole bytes.
  const void* scales = nullptr;   // Records [channels, groups] with groups, otherwise fp32 [channels].
  const void* bias = nullptr;     // fp32 [channels], or null.
  int zero_point = 8;             // For nibbles in order: 8, or 0 for two's complement.
};

// Row-major [rows, channels], at any alignment.
struct Output {
  void* data = nullptr;
  FloatType type = FloatType::kFp32;
  float min = -std::numeric_limits<float>::infinity();
  float max = std::numeric_limits<float>::infinity();
};

// One row, to become row `index` of a tile that has `height` of them.
struct QuantizeArgs {
  const std::byte* row;
  FloatType type;
  size_t depth;
  ActivationLayout layout;
  std::byte* tile;
  size_t height, index;
};

// The most rows one call may take. Every tile height divides it.
inline constexpr size_t kMaxMatmulRows = 144;

struct MatmulArgs {
  WeightShape shape;
  const std::byte* packed;  // Panel 0, aligned to a line.
  size_t first_panel;
  size_t panels;
  const std::byte* tiles;  // Whole tiles, which hold `rows` rows.
  const RowQuantization* quantization;
  size_t rows;
  Output output;  // At channel 0 of the first of these rows.
};

constexpr size_t FirstHalfPanels(const WeightShape& shape) { return DivideRoundingUp(shape.panels(), 2); }

// What one instruction set does for one weight format and one scaling. Either all functions are null, or none.
struct Kernel {
  ActivationLayout activations;  // With groups, use ActivationsFor.
  // Writes all shape.panel_bytes() of one panel, in kLineOrder whatever the set's own.
  void (*pack)(const WeightShape& shape, const WeightSource& source, size_t panel, std::byte* packed);
  RowQuantization (*quantize)(const QuantizeArgs& args);
  void (*matmul)(const MatmulArgs& args);
  // For one row. `args` names panels below FirstHalfPanels(); each is paired with the panel that many later.
  void (*matvec)(const MatmulArgs& args);
  // In place of `quantize`, for a row that is int8 already. Only with Scaling::kPerRow.
  void (*arrange)(const QuantizeArgs& args) = nullptr;
  size_t panels_together = 1;  // `matmul` is fastest on a multiple of this many panels.

  // A group that is summed in one go needs only one compensation.
  constexpr ActivationLayout ActivationsFor(const WeightShape& shape) const {
    ActivationLayout layout = activations;
    if (layout.scale_depth == 0 && layout.compensation == Compensation::kFloatStart)
      layout.part_depth = shape.group_size;
    return layout;
  }
};

using CpuFeatures = uint32_t;
inline constexpr CpuFeatures kAvx2 = 1 << 0;  // With FMA and F16C.
inline constexpr CpuFeatures kAvxVnni = 1 << 1;
inline constexpr CpuFeatures kAvx512Vnni = 1 << 2;  // With F, BW, DQ and VL.
inline constexpr CpuFeatures kNeonDot = 1 << 3;
inline constexpr CpuFeatures kNeonI8mm = 1 << 4;

struct KernelSet {
  const char* name;
  CpuFeatures needs;
  CodeOrder order;
  std::array<Kernel, 2 * kWeightFormats> kernels;  // By WeightFormat, then Scaling.
  DecoderKernels decoder;

  constexpr bool RunsOn(CpuFeatures features) const { return (needs & ~features) == 0; }
  static constexpr size_t IndexOf(WeightFormat format, Scaling scaling) {
    return 2 * static_cast<size_t>(format) + static_cast<size_t>(scaling);
  }
  constexpr const Kernel& For(WeightFormat format, Scaling scaling = Scaling::kPerRow) const {
    return kernels[IndexOf(format, scaling)];
  }
};

// Writes one channel's shape.depth weights as floats. `packed` is panel 0.
void DequantizeChannel(const CodeOrder& order, const WeightShape& shape, const std::byte* packed, size_t channel,
                       float* weights);

CpuFeatures HostCpuFeatures();

// The sets built for this architecture, best first. The last runs anywhere.
std::span<const KernelSet* const> AllKernelSets();

const KernelSet& ChooseKernelSet(CpuFeatures features);

}  // namespace tare::kernels
