#include "tools/tensors/array.h"

#include <cmath>

#include "kernels/float16.h"

namespace tare::tools {

ElementType ElementType::Of(tare_type type) {
  switch (type) {
    case TARE_FP16:
      return {'f', 2};
    case TARE_FP32:
      return {'f', 4};
    case TARE_FP64:
      return {'f', 8};
    case TARE_BF16:
      return {'V', 2};
    case TARE_BOOL:
      return {'b', 1};
    case TARE_QUINT8:
      return {'u', 1};
    case TARE_INT16:
      return {'i', 2};
    case TARE_INT32:
    case TARE_QINT32:
    case TARE_QC32:
      return {'i', 4};
    case TARE_INT64:
      return {'i', 8};
    default:  // the other quantized types
      return {'i', 1};
  }
}

std::string ToString(const ElementType& type) {
  switch (type.kind) {
    case 'f':
      return Concat("float", 8 * type.size);
    case 'i':
      return Concat("int", 8 * type.size);
    case 'u':
      return Concat("uint", 8 * type.size);
    case 'c':
      return Concat("complex", 8 * type.size);
    case 'b':
      return "bool";
    default:
      return "bfloat16";
  }
}

Array Array::Zeros(ElementType type, const Shape& shape) {
  return {type, shape, std::vector<std::byte>(shape.element_count() * type.size)};
}

double Array::at(size_t index) const {
  const size_t offset = index * type.size;
  if (type.kind == 'V') return Bf16ToFloat(LoadUnaligned<uint16_t>(bytes, offset));
  if (type.kind == 'f' && type.size == 2) return Fp16ToFloat(LoadUnaligned<uint16_t>(bytes, offset));
  if (type.kind == 'f' && type.size == 4) return LoadUnaligned<float>(bytes, offset);
  if (type.kind == 'f' && type.size == 8) return LoadUnaligned<double>(bytes, offset);
  if (type.kind == 'f' || type.kind == 'c' || type.size > 8) return NAN;
  uint64_t word = 0;
  std::memcpy(&word, &bytes[offset], type.size);
  const size_t unused_bits = 64 - 8 * type.size;
  return type.kind == 'i' ? static_cast<double>(static_cast<int64_t>(word << unused_bits) >> unused_bits)
                          : static_cast<double>(word);
}

Array Transpose(Array array, const Shape& order) {
  if (std::ranges::is_sorted(order)) return array;
  Shape strides = array.shape;
  for (size_t axis = strides.rank(), stride = array.type.size; axis-- > 0; stride *= array.shape[axis])
    strides[axis] = stride;
  strides = Permute(strides, order);

  Array result = Array::Zeros(array.type, Permute(array.shape, order));
  for (size_t to = 0; to < result.size(); ++to) {
    size_t from = 0;
    for (size_t axis = strides.rank(), rest = to; axis-- > 0; rest /= result.shape[axis]) {
      from += rest % result.shape[axis] * strides[axis];
    }
    std::memcpy(&result.bytes[to * array.type.size], &array.bytes[from], array.type.size);
  }
  return result;
}

Array Untranspose(Array array, const Shape& order) { return Transpose(std::move(array), Inverse(order)); }

}  // namespace tare::tools
