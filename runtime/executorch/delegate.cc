#include "runtime/executorch/delegate.h"

#include <executorch/runtime/core/exec_aten/util/tensor_util.h>
#include <executorch/runtime/platform/platform.h>

#include "backend/graph/structure.h"

namespace tare::executorch_host {
namespace {

using executorch::aten::ScalarType;
using executorch::aten::Tensor;
using executorch::runtime::Error;
using executorch::runtime::FreeableBuffer;

Bytes BytesIn(const FreeableBuffer& buffer) { return {static_cast<const std::byte*>(buffer.data()), buffer.size()}; }

// One buffer of the program's named data. The host hands it over only whole.
class NamedSource final : public Source {
 public:
  NamedSource(const Delegate::NamedDataMap& map, std::string_view name) : map_(map), name_(name) {}

  bool reads_in_slices() const override { return false; }

  Result<SharedBytes> Read(uint64_t, uint64_t size) const override {
    executorch::runtime::Result<FreeableBuffer> data = map_.get_data(name_);
    if (data.error() == Error::NotFound)
      return BadArgument("not in the model or its data files; is a .ptd file missing?");
    if (!data.ok()) return IoError("ExecuTorch could not read it (error ", static_cast<int>(data.error()), ")");
    const auto buffer = std::make_shared<FreeableBuffer>(std::move(data.get()));
    if (buffer->size() != size) return BadModel("has ", buffer->size(), " bytes, but needs ", size);
    return SharedBytes{BytesIn(*buffer), buffer};
  }

 private:
  const Delegate::NamedDataMap& map_;
  std::string name_;
};

// Argmax positions are int32 here and int64 in PyTorch.
bool NeedsWidening(const Tensor& tensor, DataType type) {
  return type == DataType::kInt32 && tensor.scalar_type() == ScalarType::Long;
}

void WidenInPlace(std::byte* data, size_t count) {
  for (size_t i = count; i-- > 0;) {
    const int64_t wide = LoadUnaligned<int32_t>({data, count * sizeof(int64_t)}, i * sizeof(int32_t));
    std::memcpy(data + i * sizeof(int64_t), &wide, sizeof(wide));
  }
}

Result<Tensor*> TensorAt(Delegate::Arguments arguments, uint32_t position, DataType type, bool is_output) {
  if (position >= arguments.size() || !arguments[position]->isTensor())
    return BadModel("argument ", position, " is no tensor");
  Tensor& tensor = arguments[position]->toTensor();
  if (static_cast<size_t>(tensor.element_size()) != ElementSize(type) && !(is_output && NeedsWidening(tensor, type))) {
    return BadArgument("argument ", position, " is ", executorch::runtime::toString(tensor.scalar_type()), ", not ",
                       type);
  }
  if (static_cast<size_t>(tensor.dim()) > kMaxRank)
    return Unsupported("argument ", position, " has more than ", kMaxRank, " axes");
  return &tensor;
}

// The order in which the payload lists a tensor's axes. Empty if that is the logical one.
Shape AxisOrder(const Tensor& tensor, const Shape& declared) {
  if (std::ranges::is_sorted(tensor.dim_order())) return {};
  const Shape order = Shape::Of(tensor.dim_order());
  return PayloadIgnoresDimOrder(declared, Shape::Of(tensor.sizes()), order) ? Shape() : order;
}

Shape ShapeInPayload(const Tensor& tensor, const Shape& declared) {
  return tensor.dim() == 0 ? Shape{1} : Permute(Shape::Of(tensor.sizes()), AxisOrder(tensor, declared));
}

Status Resize(Tensor& tensor, const Shape& declared, const Shape& shape) {
  if (ShapeInPayload(tensor, declared) == shape) return {};
  if (static_cast<size_t>(tensor.dim()) == shape.rank()) {
    std::array<executorch::aten::SizesType, kMaxRank> sizes{};
    std::ranges::copy(Unpermute(shape, AxisOrder(tensor, declared)), sizes.begin());
    if (executorch::ET_RUNTIME_NAMESPACE::resize_tensor(tensor, {sizes.data(), shape.rank()}) == Error::Ok) return {};
  }
  return BadArgument("an output of shape ", ShapeInPayload(tensor, declared), " cannot be resized to ", shape);
}

}  // namespace

Result<Payload> Delegate::Read(FreeableBuffer& buffer, const NamedDataMap* named) {
  const SharedBytes bytes{BytesIn(buffer),
                          std::shared_ptr<FreeableBuffer>(&buffer, [](FreeableBuffer* b) { b->Free(); })};
  return ReadPayload(
      ModelBytes::FromMemory("payload", bytes), [&](std::string_view name, uint64_t size) -> Result<Constant> {
        if (named == nullptr) return BadArgument("'", name, "' is not in the model; is a .ptd file missing?");
        return AsNamedData(
            {.name = std::string(name), .size = size, .source = std::make_shared<NamedSource>(*named, name)});
      });
}

std::optional<Digest> Delegate::DigestIfWeightless(const Payload& payload) {
  const auto& [graph, input_arguments, output_arguments] = payload;
  if (!graph.constants.empty()) return std::nullopt;
  Fingerprint print = FingerprintStructure(graph);
  for (const uint32_t position : input_arguments) print.Add(position);
  for (const uint32_t position : output_arguments) print.Add(position);
  return print.Finish();
}

Result<std::unique_ptr<Delegate>> Delegate::Load(Payload read, std::shared_ptr<SharedCache> cache,
                                                 CompileOptions options) {
  auto delegate = std::make_unique<Delegate>();
  options.cache = cache->weights.get();
  TARE_ASSIGN(delegate->executable_, Compile(std::move(read.graph), options));
  cache->mapped_bytes += delegate->stats().mapped_bytes;
  cache->heap_bytes += delegate->stats().heap_bytes;
  delegate->cache_ = std::move(cache);
  delegate->trace_ = Trace(*delegate->executable_);
  delegate->shapes_.resize(read.input_arguments.size());
  delegate->inputs_.resize(read.input_arguments.size());
  delegate->outputs_.resize(read.output_arguments.size());
  delegate->input_arguments_ = std::move(read.input_arguments);
  delegate->output_arguments_ = std::move(read.output_arguments);
  return delegate;
}

Status Delegate::Execute(Arguments arguments, executorch::runtime::EventTracer* tracer) {
  const std::lock_guard guard(mutex_);
  const Graph& graph = executable_->graph();
  const auto type_of = [&](const Port& port) { return graph.values[port.value].type; };
  for (size_t i = 0; i < inputs_.size(); ++i) {
    TARE_ASSIGN(const Tensor* tensor, TensorAt(arguments, input_arguments_[i], type_of(graph.inputs[i]), false));
    shapes_[i] = ShapeInPayload(*tensor, graph.values[graph.inputs[i].value].shape);
    inputs_[i] = tensor->const_data_ptr();
  }
  TARE_TRY(executable_->Reshape(shapes_));
  for (size_t i = 0; i < outputs_.size(); ++i) {
    TARE_ASSIGN(Tensor * tensor, TensorAt(arguments, output_arguments_[i], type_of(graph.outputs[i]), true));
    TARE_TRY(Resize(*tensor, graph.values[graph.outputs[i].value].shape, executable_->shape(graph.outputs[i])));
    outputs_[i] = tensor->mutable_data_ptr();
  }
  const et_timestamp_t start = tracer != nullptr ? executorch::runtime::pal_current_ticks() : 0;
  TARE_TRY(executable_->Run(inputs_, outputs_));
  trace_.Log(*executable_, start, tracer);
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Tensor& tensor = arguments[output_arguments_[i]]->toTensor();
    if (NeedsWidening(tensor, type_of(graph.outputs[i])))
      WidenInPlace(static_cast<std::byte*>(outputs_[i]), tensor.numel());
  }
  return {};
}

}  // namespace tare::executorch_host
