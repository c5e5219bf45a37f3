#pragma once

// ExecuTorch's element types, and Tare's for them.

#include <executorch_program_generated.h>

#include "backend/base/status.h"
#include "backend/graph/data_type.h"

namespace tare {

inline constexpr std::pair<schema::pte::Scalar, DataType> kScalarTypes[] = {
    {schema::pte::Scalar::Fp32, DataType::kFp32},   {schema::pte::Scalar::Fp16, DataType::kFp16},
    {schema::pte::Scalar::Bf16, DataType::kBf16},   {schema::pte::Scalar::Fp64, DataType::kFp64},
    {schema::pte::Scalar::Int8, DataType::kQint8},  {schema::pte::Scalar::Uint8, DataType::kQuint8},
    {schema::pte::Scalar::Int16, DataType::kInt16}, {schema::pte::Scalar::Int32, DataType::kInt32},
    {schema::pte::Scalar::Int64, DataType::kInt64}, {schema::pte::Scalar::Bool, DataType::kBool},
    {schema::pte::Scalar::Int32, DataType::kQint32}};

inline Result<DataType> TypeOf(schema::pte::Scalar scalar) {
  for (const auto& [theirs, ours] : kScalarTypes) {
    if (theirs == scalar) return ours;
  }
  return Unsupported("scalar type ", static_cast<int>(scalar), " is not supported");
}

inline Result<schema::pte::Scalar> ScalarOf(DataType type) {
  for (const auto& [theirs, ours] : kScalarTypes) {
    if (ours == type) return theirs;
  }
  return Unsupported("ExecuTorch has no tensors of ", type);
}

}  // namespace tare
