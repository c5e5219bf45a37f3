#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "backend/graph/data_type.h"

namespace tare::importer {

// How a checkpoint stores numbers: in blocks, each of which decodes by itself.
struct Encoding {
  std::string_view name;
  size_t block_values;
  size_t block_bytes;
  void (*decode)(const uint8_t* blocks, size_t count, float* values);
  // Only where the blocks' scales are a tensor of their own, with a byte for each block.
  float (*decode_scale)(uint8_t scale) = nullptr;
  // Tare's type that holds these blocks' values exactly, if there is one.
  std::optional<DataType> exact_type;
  // Converts blocks to the codes and records of `exact_type`. `scales` is null unless they are a separate tensor.
  void (*split)(const uint8_t* blocks, const uint8_t* scales, size_t count, std::byte* codes,
                std::byte* records) = nullptr;

  bool is_float() const { return block_values == 1; }
};

extern const Encoding kF32, kF16, kBf16;
// As safetensors holds them: the even value in the low nibble, and the scales apart.
extern const Encoding kMxfp4Apart, kNvfp4Apart;

// Fails with the type's name if Tare does not read it.
Result<const Encoding*> GgufEncoding(uint32_t type);

}  // namespace tare::importer
