#include "runtime/executorch/delegate.h"

#include <executorch/runtime/platform/platform.h>

#include "backend/graph/structure.h"
#include "runtime/executorch/tensors.h"

namespace tare::executorch_host {
namespace {

using executorch::aten::Tensor;
using executorch::runtime::Error;
using executorch::runtime::FreeableBuffer;

// One buffer of the program's named data.
class NamedSource final : public Source {
 public:
  NamedSource(const Delegate::NamedDataMap& map, std::string_view name) : map_(map), name_(name) {}

  bool reads_in_slices() const override { return false; }

  Result<SharedBytes> Read(uint64_t, uint64_t size) const override {
    TARE_ASSIGN(SharedBytes buffer, ReadNamedData(map_, name_));
    if (buffer.bytes.size() != size) return BadModel("has ", buffer.bytes.size(), " bytes, but needs ", size);
    return buffer;
  }

 private:
  const Delegate::NamedDataMap& map_;
  std::string name_;
};

Result<Tensor*> TensorAt(Delegate::Arguments arguments, uint32_t position, DataType type, bool is_output) {
  if (position >= arguments.size() || !arguments[position]->isTensor())
    return BadModel("argument ", position, " is no tensor");
  Tensor& tensor = arguments[position]->toTensor();
  TARE_TRY(CheckTensor(tensor, type, is_output).In("argument ", position));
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
  const bool has_that_rank = static_cast<size_t>(tensor.dim()) == shape.rank();
  return ResizeTensor(tensor, has_that_rank ? Unpermute(shape, AxisOrder(tensor, declared)) : shape);
}

}  // namespace

Bytes BytesIn(const FreeableBuffer& buffer) { return {static_cast<const std::byte*>(buffer.data()), buffer.size()}; }

Result<SharedBytes> ReadNamedData(const Delegate::NamedDataMap& map, std::string_view name) {
  executorch::runtime::Result<FreeableBuffer> data = map.get_data(name);
  if (data.error() == Error::NotFound)
    return BadArgument("not in the model or its data files; is a .ptd file missing?");
  if (!data.ok()) return IoError("ExecuTorch could not read it (error ", static_cast<int>(data.error()), ")");
  const auto buffer = std::make_shared<FreeableBuffer>(std::move(data.get()));
  return SharedBytes{BytesIn(*buffer), buffer};
}

Delegate::~Delegate() {
  if (executable_ != nullptr) group_->Remove(*executable_);
}

Status Delegate::Compile(Graph graph, Setup setup) {
  cache_ = std::move(setup.cache);
  group_ = std::move(setup.group);
  shapes_.resize(graph.inputs.size());
  inputs_.resize(graph.inputs.size());
  outputs_.resize(graph.outputs.size());
  setup.options.cache = cache_->weights.get();
  TARE_ASSIGN(executable_, group_->Compile(std::move(graph), std::move(setup.options)));
  cache_->mapped_bytes += stats().mapped_bytes;
  cache_->heap_bytes += stats().heap_bytes;
  trace_ = Trace(*executable_);
  return {};
}

Status Delegate::Execute(Arguments arguments, executorch::runtime::EventTracer* tracer) {
  const MutexLock guard(group_->mutex);
  return ExecuteLocked(arguments, tracer);
}

Status Delegate::Run(executorch::runtime::EventTracer* tracer) {
  const et_timestamp_t start = tracer != nullptr ? executorch::runtime::pal_current_ticks() : 0;
  TARE_TRY(executable_->Run(inputs_, outputs_));
  trace_.Log(*executable_, start, tracer);
  return {};
}

Result<Payload> PayloadDelegate::Read(FreeableBuffer& buffer, const NamedDataMap* named) {
  const SharedBytes bytes{BytesIn(buffer),
                          std::shared_ptr<FreeableBuffer>(&buffer, [](FreeableBuffer* b) { b->Free(); })};
  return ReadPayload(
      ModelBytes::FromMemory("payload", bytes), [&](std::string_view name, uint64_t size) -> Result<Constant> {
        if (named == nullptr) return BadArgument("'", name, "' is not in the model; is a .ptd file missing?");
        return AsNamedData(
            {.name = std::string(name), .size = size, .source = std::make_shared<NamedSource>(*named, name)});
      });
}

std::optional<Digest> PayloadDelegate::DigestIfWeightless(const Payload& payload) {
  const auto& [graph, input_arguments, output_arguments] = payload;
  if (!graph.constants.empty()) return std::nullopt;
  Fingerprint print = FingerprintStructure(graph);
  for (const uint32_t position : input_arguments) print.Add(position);
  for (const uint32_t position : output_arguments) print.Add(position);
  return print.Finish();
}

Result<std::unique_ptr<PayloadDelegate>> PayloadDelegate::Load(Payload read, Setup setup) {
  auto delegate = std::make_unique<PayloadDelegate>();
  TARE_TRY(delegate->Compile(std::move(read.graph), std::move(setup)));
  delegate->input_arguments_ = std::move(read.input_arguments);
  delegate->output_arguments_ = std::move(read.output_arguments);
  return delegate;
}

Status PayloadDelegate::ExecuteLocked(Arguments arguments, executorch::runtime::EventTracer* tracer) {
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
  TARE_TRY(Run(tracer));
  for (size_t i = 0; i < outputs_.size(); ++i)
    WidenIfWanted(arguments[output_arguments_[i]]->toTensor(), type_of(graph.outputs[i]));
  return {};
}

}  // namespace tare::executorch_host
