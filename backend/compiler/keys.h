#pragma once

#include <span>

#include "backend/cache/cache_file.h"
#include "backend/engines/engine.h"

namespace tare {

// What stands for a constant's bytes in keys. Both require that IdentifyConstants has seen the constants.
Digest IdentityOf(std::span<const Constant> constants, uint32_t index);
CacheKey KeyOf(const Job& job, std::span<const Constant> constants);

}  // namespace tare
