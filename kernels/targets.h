// What decides the packed bytes of each kernel set, those of other architectures included, so that any CPU can pack
// for any other.
#pragma once

#include <string_view>

#include "kernels/kernels.h"

namespace tare::kernels {

struct Target {
  std::string_view name;  // Of its set.
  CpuFeatures needs;
  const CodeOrder& order;
  size_t band_lanes;
  ActivationCode qc8_activations;  // A static int8 layer has their offset in its sums.
};

inline constexpr Target kTargets[] = {
    {"neon_i8mm", kNeonDot | kNeonI8mm, kSmmlaOrder, 16, ActivationCode::kPairedInt8},
    {"neon_dot", kNeonDot, kSdotOrder, 16, ActivationCode::kPairedInt8},
    {"avx512_vnni", kAvx2 | kAvx512Vnni, kLineOrder, 64, ActivationCode::kUint8},
    {"avx_vnni", kAvx2 | kAvxVnni, kLineOrder, 16, ActivationCode::kUint8},
    {"avx2", kAvx2, kLineOrder, 16, ActivationCode::kUint16},
    {"portable", 0, kLineOrder, 8, ActivationCode::kUint8},
};

// Null if there is none of that name.
const Target* FindTarget(std::string_view name);

// This CPU's kernels, made to pack the target's bytes. Good for choosing engines and for packing, and not for running.
KernelSet PackersFor(const Target& target);

}  // namespace tare::kernels
