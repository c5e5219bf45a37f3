#include "backend/compiler/keys.h"

namespace tare {
namespace {

void AddSlices(Fingerprint& fingerprint, std::span<const ConstantSlice> slices, std::span<const Constant> constants) {
  for (const ConstantSlice& slice : slices)
    fingerprint.Add(IdentityOf(constants, slice.constant), slice.offset, slice.size);
}

}  // namespace

Digest IdentityOf(std::span<const Constant> constants, uint32_t index) {
  const Constant& constant = constants[index];
  if (const auto* sha256 = std::get_if<Sha256>(&constant.hash)) return DigestOf(BytesOf(*sha256));
  if (constant.recipe == nullptr) return std::get<Digest>(constant.hash);
  Fingerprint fingerprint;
  AddSlices(fingerprint, constant.recipe->inputs, constants);
  return fingerprint.Add(constant.recipe->steps).Finish();
}

CacheKey KeyOf(const Job& job, std::span<const Constant> constants) {
  Fingerprint fingerprint;
  fingerprint.Add(job.kind, job.layout);
  AddSlices(fingerprint, job.sources, constants);
  const uint64_t base_key = fingerprint.Finish().low;
  return CacheKey{fingerprint.Add(job.packer).Finish(), base_key};
}

}  // namespace tare
