#pragma once

#include <cstdint>
#include <string_view>

#include "backend/graph/shape.h"

namespace tare {

// The numbers are stored in .tare files.
enum class DataType : uint8_t {
  kFp32 = 0,
  kFp16 = 1,
  kBf16 = 2,
  kInt32 = 3,
  kInt64 = 4,
  // One scale and zero point for the tensor.
  kQint8 = 5,
  kQuint8 = 6,
  kQint32 = 7,
  // Constants with one fp32 scale per channel.
  kQcint8 = 8,
  kQcint32 = 9,
  kQcint4 = 10,
  // [N, K] constants with one bf16 scale per group along K.
  kQbint4 = 11,
  // Quantized row by row at run time. Exists only between a convert node and its consumers.
  kQdint8 = 12,
};
inline constexpr size_t kDataTypeCount = 13;

std::string_view ToString(DataType type);

// 1 for the 4-bit types, which hold two elements in a byte: the even one in the low nibble.
size_t ElementSize(DataType type);

// Rows of 4-bit tensors are padded to whole bytes.
uint64_t ByteSize(DataType type, const Shape& shape);

constexpr bool IsFourBit(DataType type) { return type == DataType::kQcint4 || type == DataType::kQbint4; }
constexpr bool HasTensorScale(DataType type) { return type >= DataType::kQint8 && type <= DataType::kQint32; }
constexpr bool HasChannelScales(DataType type) { return type >= DataType::kQcint8 && type <= DataType::kQcint4; }
constexpr bool HasScaleTable(DataType type) { return HasChannelScales(type) || type == DataType::kQbint4; }

}  // namespace tare
