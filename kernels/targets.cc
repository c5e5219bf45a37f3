#include "kernels/targets.h"

#include <algorithm>

namespace tare::kernels {

const Target* FindTarget(std::string_view name) {
  const Target* found = std::ranges::find(kTargets, name, &Target::name);
  return found != std::end(kTargets) ? found : nullptr;
}

KernelSet PackersFor(const Target& target) {
  KernelSet set = ChooseKernelSet(HostCpuFeatures());
  set.name = target.name.data();
  set.needs = target.needs;
  set.order = target.order;
  set.decoder.band_lanes = target.band_lanes;
  set.kernels[KernelSet::IndexOf(WeightFormat::kQc8, Scaling::kPerRow)].activations.code = target.qc8_activations;
  return set;
}

}  // namespace tare::kernels
