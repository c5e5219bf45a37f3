#include "backend/packed/wrapper_program.h"

#include <map>

#include "backend/formats/flatbuffer.h"
#include "backend/formats/program.h"
#include "backend/formats/scalar_types.h"
#include "backend/packed/program_marks.h"

namespace tare {
namespace {

namespace pte = schema::pte;
using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

struct TensorSignature {
  pte::Scalar scalar;
  std::vector<int32_t> shape;
  std::vector<uint8_t> dim_order;
  pte::Dynamism dynamism;
  bool is_planned = true;  // otherwise the app brings its memory
};

template <typename T>
std::vector<T> ItemsIn(const flatbuffers::Vector<T>* vector) {
  return {OrEmpty(vector).begin(), OrEmpty(vector).end()};
}

// Writes a method that has only its inputs and outputs, and at most one call.
class WrapperMethod {
 public:
  explicit WrapperMethod(FlatBufferBuilder& builder) : builder_(builder) {}

  Status CopySignature(const pte::Method& method) {
    std::map<int32_t, int32_t> copies;  // a value may be in both lists, or twice in one
    for (const bool is_input : {true, false}) {
      for (const int32_t index : OrEmpty(is_input ? method.inputs() : method.outputs())) {
        TARE_ASSIGN(const pte::Value* value, TableAt(method.values(), index, "value"));
        const auto [copy, is_new] = copies.try_emplace(index, values_.size());
        if (is_new) TARE_TRY(AddCopy(*value));
        (is_input ? inputs_ : outputs_).push_back(copy->second);
        const bool has_port = value->value_as_Null() == nullptr && (!is_input || value->value_as_Text() == nullptr);
        if (has_port) arguments_.push_back(copy->second);
      }
    }
    if (const pte::Containers* given = method.containers())
      containers_ = {TextOf(given->inputs()), TextOf(given->outputs())};
    return {};
  }

  Status TakeSignature(const Graph& graph) {
    const bool is_dynamic = std::ranges::any_of(graph.inputs, &Port::dynamic_axes);
    for (const bool is_input : {true, false}) {
      for (const Port& port : is_input ? graph.inputs : graph.outputs) {
        const Value& value = graph.values[port.value];
        TARE_ASSIGN(const pte::Scalar scalar, ScalarOf(value.type));
        const Shape logical = port.scalar ? Shape() : Unpermute(value.shape, port.dim_order);
        TensorSignature tensor{
            scalar,
            {logical.begin(), logical.end()},
            {port.dim_order.begin(), port.dim_order.end()},
            (is_input ? port.dynamic_axes != 0 : is_dynamic) ? pte::Dynamism::Bounded : pte::Dynamism::Static};
        while (tensor.dim_order.size() < logical.rank()) tensor.dim_order.push_back(tensor.dim_order.size());
        (is_input ? inputs_ : outputs_).push_back(static_cast<int32_t>(values_.size()));
        arguments_.push_back(static_cast<int32_t>(values_.size()));
        TARE_TRY(AddTensor(tensor));
      }
    }
    return {};
  }

  // ExecuTorch needs every list to be there, empty or not.
  Offset<pte::Method> Finish(const std::string& name, std::optional<uint32_t> payload) {
    std::vector<Offset<pte::Instruction>> instructions;
    std::vector<Offset<pte::Delegate>> delegates;
    if (payload) {
      const auto call = pte::CreateCallDirect(builder_, 0, &arguments_);
      instructions.push_back(pte::CreateInstruction(builder_, pte::AnyInstruction::Delegate, call.Union()));
      const std::vector<Offset<pte::Unread>> no_options;
      delegates.push_back(pte::CreateDelegateDirect(
          builder_, "XnnpackBackend", pte::CreatePayloadLocation(builder_, false, *payload), &no_options));
    }
    const std::vector chains = {pte::CreateChainDirect(builder_, &inputs_, &outputs_, &instructions)};
    const std::vector<Offset<pte::OperatorName>> no_operators;
    std::vector<int64_t> arenas = {0};  // the first is never used
    if (arena_bytes_ != 0) arenas.push_back(static_cast<int64_t>(arena_bytes_));
    const auto containers =
        pte::CreateContainersDirect(builder_, std::string(containers_[0]).c_str(), std::string(containers_[1]).c_str());
    return pte::CreateMethodDirect(builder_, name.c_str(), containers, &values_, &inputs_, &outputs_, &chains,
                                   &no_operators, &delegates, &arenas);
  }

 private:
  Status Add(pte::AnyValue type, Offset<void> value) {
    values_.push_back(pte::CreateValue(builder_, type, value));
    return {};
  }

  Status AddTensor(const TensorSignature& tensor) {
    Offset<pte::Allocation> allocation;
    if (tensor.is_planned) {
      TARE_ASSIGN(const DataType type, TypeOf(tensor.scalar));
      allocation = pte::CreateAllocation(builder_, 1, static_cast<uint32_t>(arena_bytes_), arena_bytes_ >> 32);
      arena_bytes_ += RoundUp(ByteSize(type, Shape::Of(tensor.shape)) + 1, kAlignment);
    }
    const auto stored = pte::CreateTensorDirect(builder_, tensor.scalar, 0, &tensor.shape, &tensor.dim_order, 0,
                                                allocation, tensor.dynamism);
    return Add(pte::AnyValue::Tensor, stored.Union());
  }

  Status AddCopy(const pte::Value& value) {
    const pte::AnyValue type = value.value_type();
    if (value.value_as_Null() != nullptr) return Add(type, pte::CreateUnread(builder_).Union());
    if (const auto* number = value.value_as_Int()) return Add(type, pte::CreateInt(builder_, number->value()).Union());
    if (const auto* flag = value.value_as_Bool()) return Add(type, pte::CreateBool(builder_, flag->value()).Union());
    if (const auto* number = value.value_as_Double())
      return Add(type, pte::CreateDouble(builder_, number->value()).Union());
    if (const auto* text = value.value_as_Text()) {
      const std::string_view letters = TextOf(text->value());
      return Add(type, pte::CreateText(builder_, builder_.CreateString(letters.data(), letters.size())).Union());
    }
    const pte::Tensor* tensor = value.value_as_Tensor();
    if (tensor == nullptr) return Unsupported("a list cannot be an input or an output");
    return AddTensor({tensor->scalar(), ItemsIn(tensor->shape()), ItemsIn(tensor->dim_order()), tensor->dynamism(),
                      tensor->allocation() != nullptr || Program::HasContents(*tensor)});
  }

  FlatBufferBuilder& builder_;
  std::vector<Offset<pte::Value>> values_;
  std::vector<int32_t> inputs_;
  std::vector<int32_t> outputs_;
  std::vector<int32_t> arguments_;  // one for each of the graph's ports
  std::array<std::string_view, 2> containers_;
  uint64_t arena_bytes_ = 0;
};

Result<Offset<pte::Method>> WrapMethod(FlatBufferBuilder& builder, const ModelFile& model, uint32_t index,
                                       std::vector<Offset<pte::Embedded>>& payloads) {
  WrapperMethod method(builder);
  if (const Program* program = model.program()) {
    TARE_TRY(method.CopySignature(*program->root().methods()->Get(index)));
  } else {
    TARE_ASSIGN(const Graph graph, model.ReadMethod(model.methods()[index]));
    TARE_TRY(method.TakeSignature(graph));
  }
  if (IsPlainMetadata(model, index)) return method.Finish(model.methods()[index], std::nullopt);
  const auto bytes = std::bit_cast<std::array<uint8_t, sizeof(PackedPayload)>>(PackedPayload{.method = index});
  const std::vector payload(bytes.begin(), bytes.end());
  payloads.push_back(pte::CreateEmbeddedDirect(builder, &payload));
  return method.Finish(model.methods()[index], payloads.size() - 1);
}

}  // namespace

bool IsPlainMetadata(const ModelFile& model, size_t index) {
  if (model.program() == nullptr) return false;
  const pte::Method& method = *model.program()->root().methods()->Get(index);
  for (const pte::Chain* chain : OrEmpty(method.chains())) {
    if (OrEmpty(chain->instructions()).size() != 0) return false;
  }
  for (const pte::Value* value : OrEmpty(method.values())) {
    if (value->value_as_Tensor() != nullptr) return false;
  }
  return true;
}

Result<WrapperProgram> WrapperProgram::Of(const ModelFile& model, std::span<const Constant> weights) {
  WrapperProgram wrapper;
  wrapper.model_ = &model;
  if (const Program* program = model.program()) {
    for (const pte::NamedSegment* named : OrEmpty(program->root().named())) {
      TARE_ASSIGN(Constant data, program->named().Find(TextOf(named->name())));
      if (std::ranges::count(weights, data.name, &Constant::name) == 0) wrapper.app_data_.push_back(std::move(data));
    }
  }
  TARE_ASSIGN(const std::vector<std::byte> trial, wrapper.Serialize(0));
  wrapper.size_ = trial.size();
  return wrapper;
}

Result<std::vector<std::byte>> WrapperProgram::Serialize(uint64_t model_size) const {
  constexpr uint64_t kSegmentAlignment = 128;
  FlatBufferBuilder builder;
  builder.ForceDefaults(true);  // so that its size does not depend on the model's
  std::vector<Offset<pte::Method>> methods;
  std::vector<Offset<pte::Embedded>> payloads;
  for (uint32_t index = 0; index < model_->methods().size(); ++index) {
    TARE_ASSIGN(methods.emplace_back(),
                WrapMethod(builder, *model_, index, payloads).In("method '", model_->methods()[index], "'"));
  }

  // The first segment is that of the constants, and there are none.
  std::vector segments = {pte::CreateSegment(builder, 0, 0)};
  std::vector<Offset<pte::NamedSegment>> named;
  std::vector<std::byte> data;
  const auto add_segment = [&](std::string_view name, uint64_t size) {
    named.push_back(pte::CreateNamedSegment(builder, builder.CreateString(name.data(), name.size()), segments.size()));
    segments.push_back(pte::CreateSegment(builder, data.size(), size));
  };
  for (const Constant& kept : app_data_) {
    add_segment(kept.name, kept.size);
    TARE_ASSIGN(const SharedBytes read, kept.source->Read(kept.offset, kept.size));
    data.insert(data.end(), read.bytes.begin(), read.bytes.end());
    data.resize(RoundUp(data.size(), kSegmentAlignment));
  }
  add_segment(kPackedModelName, model_size);
  const std::vector<uint64_t> constant_offsets = {0};
  const std::vector<Offset<pte::Embedded>> no_constants;
  const auto constants = pte::CreateConstantSegmentDirect(builder, 0, &constant_offsets);
  pte::FinishProgramBuffer(builder, pte::CreateProgramDirect(builder, 0, &methods, &no_constants, &payloads, &segments,
                                                             constants, nullptr, &named));

  // The header takes the place of the FlatBuffer's first 8 bytes, which moves the rest by a multiple of 16.
  constexpr size_t kReplaced = 8, kInserted = sizeof(PackedProgramHeader) - kReplaced;
  const Bytes table = std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize()));
  PackedProgramHeader header{.root_offset = static_cast<uint32_t>(LoadUnaligned<uint32_t>(table, 0) + kInserted),
                             .program_size = table.size() + kInserted};
  header.segments_offset = RoundUp(header.program_size, kSegmentAlignment);
  header.segments_size = data.size() + model_size;
  header.model_offset = header.segments_offset + data.size();
  std::vector<std::byte> bytes(header.model_offset);
  std::ranges::copy(table.subspan(kReplaced), std::ranges::copy(BytesOf(header), bytes.data()).out);
  std::ranges::copy(data, bytes.data() + header.segments_offset);
  return bytes;
}

}  // namespace tare
