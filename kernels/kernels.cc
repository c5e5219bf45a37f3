#include "kernels/kernels.h"

#include <cpuinfo.h>

#include <algorithm>

namespace tare::kernels {

extern const KernelSet kAvx512VnniSet, kAvxVnniSet, kAvx2Set, kNeonI8mmSet, kNeonDotSet, kPortableSet;

namespace {

constexpr const KernelSet* kSets[] = {
#if defined(TARE_KERNELS_X86_64)
    &kAvx512VnniSet,
    &kAvxVnniSet,
    &kAvx2Set,
#elif defined(TARE_KERNELS_ARM64)
    &kNeonI8mmSet,
    &kNeonDotSet,
#endif
    &kPortableSet,
};

}  // namespace

CpuFeatures HostCpuFeatures() {
  if (!cpuinfo_initialize()) return 0;
  CpuFeatures features = 0;
  if (cpuinfo_has_x86_avx2() && cpuinfo_has_x86_fma3() && cpuinfo_has_x86_f16c()) features |= kAvx2;
  if (cpuinfo_has_x86_avxvnni()) features |= kAvxVnni;
  if (cpuinfo_has_x86_avx512f() && cpuinfo_has_x86_avx512bw() && cpuinfo_has_x86_avx512dq() &&
      cpuinfo_has_x86_avx512vl() && cpuinfo_has_x86_avx512vnni()) {
    features |= kAvx512Vnni;
  }
  if (cpuinfo_has_arm_neon_dot()) features |= kNeonDot;
  if (cpuinfo_has_arm_i8mm()) features |= kNeonI8mm;
  return features;
}

std::span<const KernelSet* const> AllKernelSets() { return kSets; }

const KernelSet& ChooseKernelSet(CpuFeatures features) {
  return **std::find_if(std::begin(kSets), std::end(kSets),
                        [&](const KernelSet* set) { return set->RunsOn(features); });
}

}  // namespace tare::kernels
