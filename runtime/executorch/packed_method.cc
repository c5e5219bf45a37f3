#include "runtime/executorch/packed_method.h"

#include <executorch/runtime/core/exec_aten/util/tensor_util.h>

#include "backend/packed/program_marks.h"

namespace tare::executorch_host {

using executorch::runtime::EValue;

Result<std::shared_ptr<ModelFile>> OpenPackedModel(const Delegate::NamedDataMap* named) {
  if (named == nullptr) return BadModel("the program has lost its packed model; fetch it again");
  TARE_ASSIGN(const SharedBytes bytes, ReadNamedData(*named, kPackedModelName).In("the packed model"));
  TARE_ASSIGN(std::unique_ptr<ModelFile> model, ModelFile::Open(ModelBytes::FromMemory("the program", bytes)));
  return std::shared_ptr<ModelFile>(std::move(model));
}

Result<std::unique_ptr<PackedMethod>> PackedMethod::Load(std::shared_ptr<const ModelFile> model, uint32_t method,
                                                         Setup setup) {
  if (method >= model->methods().size()) return BadModel("the packed model has no method ", method, "; fetch it again");
  TARE_ASSIGN(Graph graph, model->ReadMethod(model->methods()[method]));
  auto loaded = std::make_unique<PackedMethod>();
  loaded->model_ = std::move(model);
  loaded->numbers_.resize(graph.inputs.size());
  loaded->staging_buffers_.resize(graph.outputs.size());
  TARE_TRY(loaded->Compile(std::move(graph), std::move(setup)));
  return loaded;
}

Status PackedMethod::TakeInput(size_t index, const EValue& argument) {
  const Port& port = executable_->graph().inputs[index];
  const DataType type = executable_->graph().values[port.value].type;
  if (argument.isTensor()) {
    const executorch::aten::Tensor& tensor = argument.toTensor();
    TARE_TRY(CheckTensor(tensor, type, /*is_output=*/false));
    if (port.dim_order.rank() != 0 && port.dim_order.rank() != static_cast<size_t>(tensor.dim()))
      return BadArgument("has the wrong rank");
    shapes_[index] = tensor.dim() == 0 ? Shape{1} : Permute(Shape::Of(tensor.sizes()), port.dim_order);
    inputs_[index] = tensor.const_data_ptr();
    return inputs_[index] != nullptr || tensor.numel() == 0 ? Status() : BadArgument("has not been set");
  }
  if (argument.isInt() && type == DataType::kInt64) {
    numbers_[index] = argument.toInt();
  } else if (argument.isDouble() && type == DataType::kFp64) {
    numbers_[index] = std::bit_cast<uint64_t>(argument.toDouble());
  } else if (argument.isBool() && type == DataType::kBool) {
    numbers_[index] = argument.toBool() ? 1 : 0;
  } else {
    return BadArgument("is not of type ", type);
  }
  shapes_[index] = {1};
  inputs_[index] = &numbers_[index];
  return {};
}

// A method may give back one of its inputs, changed or not, or one value twice.
bool PackedMethod::OverlapsAnotherArgument(Bytes memory, size_t output) const {
  const auto overlaps = [&](const void* other, const Port& port) {
    const auto start = reinterpret_cast<uintptr_t>(memory.data()), other_start = reinterpret_cast<uintptr_t>(other);
    return start < other_start + executable_->byte_size(port) && other_start < start + memory.size();
  };
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (overlaps(inputs_[i], executable_->graph().inputs[i])) return true;
  }
  for (size_t i = 0; i < output; ++i) {
    if (overlaps(outputs_[i], executable_->graph().outputs[i])) return true;
  }
  return false;
}

Status PackedMethod::PrepareOutput(size_t index, EValue& argument) {
  const Port& port = executable_->graph().outputs[index];
  const size_t size = executable_->byte_size(port);
  if (argument.isTensor()) {
    executorch::aten::Tensor& tensor = argument.toTensor();
    const Shape& shape = executable_->shape(port);
    TARE_TRY(CheckTensor(tensor, executable_->graph().values[port.value].type, /*is_output=*/true));
    if (static_cast<size_t>(tensor.dim()) == shape.rank() ||
        static_cast<uint64_t>(tensor.numel()) != shape.element_count()) {
      TARE_TRY(ResizeTensor(tensor, Unpermute(shape, port.dim_order)));
    }
    outputs_[index] = tensor.mutable_data_ptr();
    if (outputs_[index] == nullptr && size != 0) return BadArgument("has been given no memory");
    if (!OverlapsAnotherArgument({static_cast<const std::byte*>(outputs_[index]), size}, index)) return {};
  }
  if (staging_buffers_[index].size() < std::max(size, sizeof(uint64_t))) {
    TARE_ASSIGN(staging_buffers_[index], Block::Allocate(std::max(size, sizeof(uint64_t))));
  }
  outputs_[index] = staging_buffers_[index].data();
  return {};
}

// A number's type is its port's, since a program declares a computed float as an integer. Text is a constant, which
// the program has already.
void PackedMethod::FinishOutput(size_t index, EValue& argument) const {
  const Port& port = executable_->graph().outputs[index];
  const DataType type = executable_->graph().values[port.value].type;
  const Bytes staged = staging_buffers_[index].bytes();
  if (argument.isTensor()) {
    executorch::aten::Tensor& tensor = argument.toTensor();
    const size_t size = executable_->byte_size(port);
    // An input that comes back unchanged may be in memory that cannot be written.
    if (void* memory = tensor.mutable_data_ptr();
        memory != outputs_[index] && std::memcmp(memory, staged.data(), size) != 0) {
      std::memcpy(memory, staged.data(), size);
    }
    WidenIfWanted(tensor, type);
  } else if (type == DataType::kInt64) {
    argument = EValue(LoadUnaligned<int64_t>(staged, 0));
  } else if (type == DataType::kFp64) {
    argument = EValue(LoadUnaligned<double>(staged, 0));
  } else if (type == DataType::kBool) {
    argument = EValue(staged[0] != std::byte{0});
  }
}

Status PackedMethod::ExecuteLocked(Arguments arguments, executorch::runtime::EventTracer* tracer) {
  if (arguments.size() != inputs_.size() + outputs_.size()) {
    return BadModel("the call does not match its packed method; fetch the model again");
  }
  for (size_t i = 0; i < inputs_.size(); ++i) TARE_TRY(TakeInput(i, *arguments[i]).In("input ", i));
  TARE_TRY(executable_->Reshape(shapes_));
  for (size_t i = 0; i < outputs_.size(); ++i)
    TARE_TRY(PrepareOutput(i, *arguments[inputs_.size() + i]).In("output ", i));
  TARE_TRY(Run(tracer));
  for (size_t i = 0; i < outputs_.size(); ++i) FinishOutput(i, *arguments[inputs_.size() + i]);
  return {};
}

}  // namespace tare::executorch_host
