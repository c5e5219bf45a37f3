#define XXH_INLINE_ALL
#include <xxhash.h>

#include "backend/base/hash_kernels.h"

namespace tare {

void Xxh3Avx2(const std::byte* data, size_t size, uint64_t* low, uint64_t* high) {
  const XXH128_hash_t hash = XXH3_128bits(data, size);
  *low = hash.low64;
  *high = hash.high64;
}

void Xxh3UpdateAvx2(void* state, const void* data, size_t size) {
  XXH3_128bits_update(static_cast<XXH3_state_t*>(state), data, size);
}

}  // namespace tare
