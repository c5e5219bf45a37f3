#include "runtime/executorch/tensors.h"

#include <executorch/runtime/core/exec_aten/util/tensor_util.h>

#include "backend/base/bytes.h"

namespace tare::executorch_host {

using executorch::aten::Tensor;

static bool NeedsWidening(const Tensor& tensor, DataType type) {
  return type == DataType::kInt32 && tensor.scalar_type() == executorch::aten::ScalarType::Long;
}

Status CheckTensor(const Tensor& tensor, DataType type, bool is_output) {
  if (static_cast<size_t>(tensor.element_size()) != ElementSize(type) && !(is_output && NeedsWidening(tensor, type))) {
    return BadArgument("is ", executorch::runtime::toString(tensor.scalar_type()), ", not ", type);
  }
  return static_cast<size_t>(tensor.dim()) <= kMaxRank ? Status() : Unsupported("has more than ", kMaxRank, " axes");
}

Status ResizeTensor(Tensor& tensor, const Shape& logical) {
  if (Shape::Of(tensor.sizes()) == logical) return {};
  if (static_cast<size_t>(tensor.dim()) == logical.rank()) {
    std::array<executorch::aten::SizesType, kMaxRank> sizes{};
    std::ranges::copy(logical, sizes.begin());
    if (executorch::ET_RUNTIME_NAMESPACE::resize_tensor(tensor, {sizes.data(), logical.rank()}) ==
        executorch::runtime::Error::Ok)
      return {};
  }
  return BadArgument("an output of shape ", Shape::Of(tensor.sizes()), " cannot be resized to ", logical);
}

void WidenIfWanted(Tensor& tensor, DataType type) {
  if (!NeedsWidening(tensor, type)) return;
  auto* data = static_cast<std::byte*>(tensor.mutable_data_ptr());
  for (size_t i = tensor.numel(); i-- > 0;) {
    const int64_t wide = LoadUnaligned<int32_t>({data, tensor.nbytes()}, i * sizeof(int32_t));
    std::memcpy(data + i * sizeof(int64_t), &wide, sizeof(wide));
  }
}

}  // namespace tare::executorch_host
