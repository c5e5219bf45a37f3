#include "backend/base/cpu.h"

#include <cpuinfo.h>

#include "backend/base/text.h"

namespace tare {
namespace {

Cpu Probe() {
  Cpu cpu;
  if (!cpuinfo_initialize()) return cpu;
  cpu.has_avx2 = cpuinfo_has_x86_avx2();
  cpu.has_fp16_kernels = cpu.has_avx2 || cpuinfo_has_arm_neon_fp16_arith();
  cpu.has_sha256 = (cpuinfo_has_x86_sha() && cpuinfo_has_x86_ssse3()) || cpuinfo_has_arm_sha2();
#if CPUINFO_ARCH_X86 || CPUINFO_ARCH_X86_64 || CPUINFO_ARCH_ARM || CPUINFO_ARCH_ARM64
  cpu.identity.assign(reinterpret_cast<const char*>(&cpuinfo_isa), sizeof(cpuinfo_isa));
#endif
  // XNNPACK also chooses tile sizes by core design.
  for (uint32_t i = 0; i < cpuinfo_get_uarchs_count(); ++i) {
    cpu.identity += Concat(" ", static_cast<int>(cpuinfo_get_uarch(i)->uarch));
  }
  return cpu;
}

}  // namespace

const Cpu& HostCpu() {
  static const Cpu kHost = Probe();
  return kHost;
}

}  // namespace tare
