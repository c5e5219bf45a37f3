#include "backend/graph/data_type.h"

namespace tare {
namespace {

struct TypeTraits {
  std::string_view name;
  size_t element_size;
};

constexpr std::array<TypeTraits, static_cast<size_t>(DataType::kFirstInPlanes)> kTypeFacts = {{{"fp32", 4},
                                                                                               {"fp16", 2},
                                                                                               {"bf16", 2},
                                                                                               {"int32", 4},
                                                                                               {"int64", 8},
                                                                                               {"qint8", 1},
                                                                                               {"quint8", 1},
                                                                                               {"qint32", 4},
                                                                                               {"qc8", 1},
                                                                                               {"qc32", 4},
                                                                                               {"qc4", 1},
                                                                                               {"qb4", 1},
                                                                                               {"qd8", 1},
                                                                                               {"qh4", 1},
                                                                                               {"qb8", 1},
                                                                                               {"bool", 1},
                                                                                               {"fp64", 8},
                                                                                               {"int16", 2}}};

TypeTraits TraitsOfType(DataType type) {
  if (type < DataType::kFirstInPlanes) return kTypeFacts[static_cast<size_t>(type)];
  return {TraitsOf(*WeightFormatOf(type)).name, 1};
}

}  // namespace

std::string_view ToString(DataType type) { return TraitsOfType(type).name; }

size_t ElementSize(DataType type) { return TraitsOfType(type).element_size; }

uint64_t ByteSize(DataType type, const Shape& shape) {
  const uint64_t count = shape.element_count();
  if (IsPlain(type) || !WeightFormatOf(type) || count == 0) return count * ElementSize(type);
  return count / shape.from_end(1) * ((uint64_t{shape.from_end(1)} * WeightBits(*WeightFormatOf(type)) + 7) / 8);
}

}  // namespace tare
