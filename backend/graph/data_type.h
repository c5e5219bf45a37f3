#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "backend/graph/shape.h"
#include "kernels/formats.h"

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
  // Quantized at run time, by row or by group. Exists only between a convert node and its consumers.
  kQdint8 = 12,
  // [N, K] constants with one fp16 scale, of either sign, per group along K.
  kQhint4 = 13,
  kQbint8 = 14,
  // Only in ExecuTorch programs.
  kBool = 15,  // a byte, 0 or 1
  kFp64 = 16,
  kInt16 = 17,
  // From here on, [N, K] constants in each weight format that is stored in planes, in the order of kernels::kFormats.
  kFirstInPlanes = 18,
};
inline constexpr size_t kFormatsInOrder = static_cast<size_t>(kernels::WeightFormat::kQb8) + 1;
inline constexpr size_t kDataTypeCount =
    static_cast<size_t>(DataType::kFirstInPlanes) + kernels::kWeightFormats - kFormatsInOrder;

constexpr DataType TypeOf(kernels::WeightFormat format) {
  using enum DataType;
  constexpr DataType kInOrder[kFormatsInOrder] = {kQbint4, kQcint4, kQcint8, kQhint4, kQbint8};
  const auto index = static_cast<size_t>(format);
  return IsStoredInPlanes(format) ? static_cast<DataType>(static_cast<size_t>(kFirstInPlanes) + index - kFormatsInOrder)
                                  : kInOrder[index];
}

constexpr std::optional<kernels::WeightFormat> WeightFormatOf(DataType type) {
  for (size_t i = 0; i < kernels::kWeightFormats; ++i) {
    if (const auto format = static_cast<kernels::WeightFormat>(i); TypeOf(format) == type) return format;
  }
  return std::nullopt;
}

std::string_view ToString(DataType type);

// 1 for the weight formats of under 8 bits, whose elements share bytes.
size_t ElementSize(DataType type);

// Rows of such formats are padded to whole bytes.
uint64_t ByteSize(DataType type, const Shape& shape);

// Two elements in a byte: the even one in the low nibble.
constexpr bool IsFourBit(DataType type) {
  return type == DataType::kQcint4 || type == DataType::kQbint4 || type == DataType::kQhint4;
}
constexpr bool HasTensorScale(DataType type) { return type >= DataType::kQint8 && type <= DataType::kQint32; }
constexpr bool HasChannelScales(DataType type) { return type >= DataType::kQcint8 && type <= DataType::kQcint4; }
// The formats of imported models that XNNPACK lacks.
constexpr bool IsNativeOnly(DataType type) {
  return type == DataType::kQhint4 || type == DataType::kQbint8 || type >= DataType::kFirstInPlanes;
}
constexpr bool HasGroupScales(DataType type) { return type == DataType::kQbint4 || IsNativeOnly(type); }
constexpr bool HasScaleTable(DataType type) { return HasChannelScales(type) || HasGroupScales(type); }
// Each element stands alone, so it can be moved without its neighbours.
constexpr bool IsPlain(DataType type) { return !HasScaleTable(type) && type != DataType::kQdint8; }
constexpr bool IsFloat(DataType type) { return type <= DataType::kBf16 || type == DataType::kFp64; }

}  // namespace tare
