#include "backend/base/digest.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>
#include <cinttypes>
#include <cstdio>

#include "backend/base/cpu.h"
#include "backend/base/hash_kernels.h"

namespace tare {

std::string ToString(const Digest& digest) {
  std::array<char, 33> text{};
  std::snprintf(text.data(), text.size(), "%016" PRIx64 "%016" PRIx64, digest.high, digest.low);
  return text.data();
}

Digest DigestOf(Bytes bytes) {
#if defined(__x86_64__)
  // A warm load spends most of its time here, and SSE2 alone does not keep up with memory.
  if (HostCpu().has_avx2) {
    Digest digest;
    Xxh3Avx2(bytes.data(), bytes.size(), &digest.low, &digest.high);
    return digest;
  }
#endif
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.low64, hash.high64};
}

struct DigestStream::State {
  XXH3_state_t xxh3;
};

DigestStream::DigestStream() : state_(std::make_unique<State>()) { XXH3_128bits_reset(&state_->xxh3); }

DigestStream::~DigestStream() = default;

void DigestStream::Add(Bytes bytes) {
#if defined(__x86_64__)
  if (HostCpu().has_avx2) return Xxh3UpdateAvx2(&state_->xxh3, bytes.data(), bytes.size());
#endif
  XXH3_128bits_update(&state_->xxh3, bytes.data(), bytes.size());
}

Digest DigestStream::Finish() const {
  const XXH128_hash_t hash = XXH3_128bits_digest(&state_->xxh3);
  return {hash.low64, hash.high64};
}

}  // namespace tare
