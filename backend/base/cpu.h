#pragma once

#include <string>

namespace tare {

struct Cpu {
  bool has_avx2 = false;
  bool has_fp16_kernels = false;  // whether XNNPACK can run every operator in fp16 here
  bool has_sha256 = false;
  // Opaque bytes that differ between any two CPUs for which a library might choose different kernels.
  std::string identity;
};

const Cpu& HostCpu();

}  // namespace tare
