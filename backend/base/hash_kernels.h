#pragma once

// Hash routines that need their own compiler flags. Their files use no inline function that other files
// share, or the linker could hand baseline code a copy with the newer instructions in it.

#include <cstddef>
#include <cstdint>

namespace tare {

extern const uint32_t kSha256RoundConstants[64];

// Each folds `count` 64-byte blocks into the eight words of `state`.
void Sha256BlocksPortable(uint32_t* state, const std::byte* blocks, size_t count);
void Sha256BlocksHardware(uint32_t* state, const std::byte* blocks, size_t count);

void Xxh3Avx2(const std::byte* data, size_t size, uint64_t* low, uint64_t* high);
void Xxh3UpdateAvx2(void* state, const void* data, size_t size);

}  // namespace tare
