#include "backend/formats/method_values.h"

#include <cmath>
#include <set>
#include <utility>

#include "backend/formats/flatbuffer.h"
#include "backend/formats/payload_reader.h"
#include "backend/formats/scalar_types.h"
#include "backend/graph/elements.h"
#include "backend/graph/validate.h"

namespace tare {
namespace {

namespace pte = schema::pte;

std::optional<DataType> ScalarTypeOf(const pte::Value& value) {
  if (value.value_as_Int() != nullptr) return DataType::kInt64;
  if (value.value_as_Bool() != nullptr) return DataType::kBool;
  return value.value_as_Double() != nullptr ? std::optional(DataType::kFp64) : std::nullopt;
}

// A transpose that is known to move no element. An empty order changes nothing.
Expr RelabelAxes(Expr tensor, const Shape& order) {
  if (order.rank() != tensor.rank()) return tensor;
  Extents extents;
  for (const size_t axis : order) extents.push_back(tensor.extent(axis));
  return Reshape(tensor, extents);
}

const pte::Value& None() {
  static const flatbuffers::DetachedBuffer kBuffer = [] {
    flatbuffers::FlatBufferBuilder builder;
    builder.Finish(pte::CreateValue(builder));
    return builder.Release();
  }();
  return *flatbuffers::GetRoot<pte::Value>(kBuffer.data());
}

}  // namespace

MethodValues::MethodValues(const Program& program, const pte::Method& method, GraphEditor& editor)
    : program_(program), method_(method), editor_(editor) {
  // A buffer with first contents is there from the start, and a view of it may be read before it is.
  for (uint32_t index = 0; index < OrEmpty(method.values()).size(); ++index) {
    const pte::Tensor* tensor = method.values()->Get(index)->value_as_Tensor();
    const std::optional<Place> place =
        tensor != nullptr && Program::HasContents(*tensor) ? PlaceOf(index) : std::nullopt;
    if (place) occupants_.try_emplace(*place, index);
  }
}

std::optional<MethodValues::Place> MethodValues::PlaceOf(const pte::Value& value) {
  const pte::Tensor* tensor = value.value_as_Tensor();
  if (tensor == nullptr || tensor->allocation() == nullptr) return std::nullopt;
  const auto& shape = OrEmpty(tensor->shape());
  if (std::count(shape.begin(), shape.end(), 0) != 0) return std::nullopt;
  return Place(tensor->allocation()->arena(), tensor->allocation()->offset_high(), tensor->allocation()->offset_low());
}

std::optional<int32_t> MethodValues::BaseInPlan(int32_t index) const {
  const std::optional<Place> place = tensors_.contains(index) ? std::nullopt : PlaceOf(index);
  const auto occupant = place ? occupants_.find(*place) : occupants_.end();
  return occupant != occupants_.end() && occupant->second != index ? std::optional(occupant->second) : std::nullopt;
}

void MethodValues::Set(int32_t index, ValueId id) {
  const std::optional<int32_t> base = BaseInPlan(index);
  if (base && buffers_.contains(*base)) {
    // A result that is planned into a buffer, as that of an operator working in place is, becomes its contents.
    tensors_[*base] = Reshape({editor_, id}, editor_.extents(tensors_[*base])).id();
    return;
  }
  tensors_[index] = id;
  if (const std::optional<Place> place = PlaceOf(index)) occupants_[*place] = index;
}

const pte::Value& MethodValues::stored(int64_t index) const {
  const Result<const pte::Value*> value = TableAt(method_.values(), index, "value");
  editor_.Fail(value.status());
  return value.ok() ? **value : None();
}

Result<MethodValues::Declaration> MethodValues::ReadDeclaration(int32_t index) const {
  Declaration declared{stored(index).value_as_Tensor()};
  if (declared.tensor == nullptr) return BadModel("value ", index, " is not a tensor");
  TARE_ASSIGN(declared.type, TypeOf(declared.tensor->scalar()));
  TARE_ASSIGN(const Shape logical, ShapeIn(declared.tensor->shape()));
  TARE_TRY(logical.CheckLimits());
  TARE_ASSIGN(const Shape order, ShapeIn(declared.tensor->dim_order()));
  if (order.rank() != logical.rank() || !order.IsPermutation() || declared.tensor->storage_offset() != 0) {
    return BadModel("dim order ", order, " does not fit shape ", logical);
  }
  declared.is_scalar = logical.rank() == 0;
  declared.is_static = declared.tensor->dynamism() == pte::Dynamism::Static;
  if (!declared.is_scalar) declared.in_memory = Permute(logical, order);
  if (!std::ranges::is_sorted(order)) declared.order = order;
  return declared;
}

MethodValues::Declaration MethodValues::DeclarationOf(int32_t index) const {
  const Result<Declaration> declared = ReadDeclaration(index);
  editor_.Fail(declared.status());
  return declared.ok() ? *declared : Declaration();
}

void MethodValues::AddInput(int32_t index) {
  Graph& graph = editor_.graph();
  if (const std::optional<DataType> type = ScalarTypeOf(stored(index))) {
    const Expr number(editor_, editor_.AddValue({*type, {1}}), /*is_scalar=*/true);
    graph.inputs.push_back({.value = number.id(), .scalar = true});
    return Bind(index, Scalar{number, IsFloat(*type) ? std::nullopt : std::optional(graph.sizes->NewElement())});
  }
  if (stored(index).value_as_Null() != nullptr || stored(index).value_as_Text() != nullptr) return;  // fixed at export
  const Declaration declared = DeclarationOf(index);
  const ValueId id = editor_.AddValue({declared.type, declared.in_memory});
  Set(index, id);
  graph.inputs.push_back({id, declared.is_static ? 0 : Port::kAllAxes, declared.order, declared.is_scalar});
  InferInputExtents(graph, graph.inputs.size() - 1);
  unread_inputs_.insert(id);
}

void MethodValues::AddOutput(int32_t index, bool as_declared) {
  Port port{.scalar = true};
  if (stored(index).value_as_Null() != nullptr) return;
  if (ScalarTypeOf(stored(index))) {
    port.value = ScalarAt(index).tensor.id();
  } else if (const pte::Text* text = stored(index).value_as_Text()) {
    const Bytes bytes = std::as_bytes(std::span(TextOf(text->value())));
    const ConstantSlice data = editor_.graph().AddConstant(Constant::CopyOf("text", bytes));
    port = {editor_.AddValue({.type = DataType::kQuint8, .shape = {bytes.size()}, .data = data})};
  } else {
    const Declaration declared = DeclarationOf(index);
    const ValueId id = Resolve(index);
    port = {as_declared ? Conform({editor_, id}, declared).id() : id, declared.is_static ? 0 : Port::kAllAxes,
            declared.order, declared.is_scalar};
  }
  editor_.graph().outputs.push_back(port);
}

// The exporter's `share_mutable_buffers` gives a buffer the same place in every method, in an arena of its own.
bool MethodValues::SharesBuffers() const {
  constexpr uint32_t kSharedArena = 2;
  std::set<Place> places;
  for (const auto& [index, state] : buffers_) {
    if (const std::optional<Place> place = PlaceOf(index); place && std::get<0>(*place) == kSharedArena)
      places.insert(*place);
  }
  const auto is_shared = [&](const pte::Value* value) {
    const std::optional<Place> place = PlaceOf(*value);
    return place && places.contains(*place);
  };
  const auto& methods = OrEmpty(program_.root().methods());
  return !places.empty() && std::any_of(methods.begin(), methods.end(), [&](const pte::Method* other) {
    const auto& values = OrEmpty(other->values());
    return other != &method_ && std::any_of(values.begin(), values.end(), is_shared);
  });
}

void MethodValues::AddStates() {
  if (SharesBuffers()) editor_.Fail(NeedsHost("buffers that it shares with another method"));
  for (const auto& [index, i] : buffers_) {
    const ValueId after = InMemoryOrder(index).id();
    State& state = editor_.graph().states[i];
    state.after = after;
    if (after == state.before && !state.initial) editor_.Fail(BadModel("value ", index, " is never written"));
  }
}

ConstantSlice MethodValues::Intern(Constant constant) {
  const auto [known, is_new] = constants_.try_emplace({constant.source.get(), constant.offset, constant.size});
  if (is_new) known->second = editor_.graph().AddConstant(std::move(constant));
  return known->second;
}

Result<Value> MethodValues::StoredValue(const Declaration& declared) {
  Value value{declared.type, declared.in_memory};
  TARE_ASSIGN(Constant constant, program_.ConstantOf(*declared.tensor, ByteSize(value.type, value.shape)));
  // Passes need to know a scale or an epsilon. One that is named by its hash is not read, since a warm load must not.
  if (value.shape.element_count() == 1 && constant.size == ElementSize(value.type) && !constant.named) {
    TARE_ASSIGN(const SharedBytes element, constant.source->Read(constant.offset, constant.size));
    value.literal = NumberIn(value.type, element.bytes.data());
  }
  value.data = Intern(std::move(constant));
  TARE_TRY(CheckValue(editor_.graph(), value));
  return value;
}

ValueId MethodValues::Resolve(int32_t index) {
  if (const auto known = tensors_.find(index); known != tensors_.end()) {
    unread_inputs_.erase(known->second);
    return known->second;
  }
  const Declaration declared = DeclarationOf(index);
  if (declared.tensor == nullptr || declared.in_memory.element_count() == 0) {
    return Expand(ScalarOf(editor_, 0, declared.type), Extents::Of(declared.in_memory)).id();
  }
  if (const std::optional<int32_t> base = BaseInPlan(index)) {
    // The base is bound, or else it is its own place's occupant, so this goes no deeper.
    return Reshape({editor_, Resolve(*base)}, Extents::Of(declared.in_memory)).id();
  }
  std::optional<ValueId> contents;
  if (Program::HasContents(*declared.tensor)) {
    const Result<Value> value = StoredValue(declared);
    editor_.Fail(value.status());
    if (value.ok()) contents = editor_.AddValue(*value);
  }
  if (contents && declared.tensor->allocation() == nullptr) return tensors_[index] = *contents;
  if (declared.tensor->allocation() == nullptr)
    editor_.Fail(BadModel("value ", index, " is read before it is written"));
  const ValueId before = editor_.AddValue({declared.type, declared.in_memory});
  editor_.graph().states.push_back({before, before, contents});
  buffers_.emplace(index, editor_.graph().states.size() - 1);
  Set(index, before);
  return before;
}

// What the program declares to be static is, even where algebra cannot show it. So is an axis whose bound is 1.
Expr MethodValues::Conform(Expr in_memory, const Declaration& declared) {
  Extents found = editor_.extents(in_memory.id());
  const Extents bound = Extents::Of(declared.in_memory);
  if (!declared.is_static && found.size() != bound.size()) {
    editor_.Fail(BadModel("a tensor of shape ", DeclaredShape(found), " is declared as ", declared.in_memory));
  }
  for (size_t axis = 0; found.size() == bound.size() && axis < found.size(); ++axis) {
    if (found[axis].is_number() || (!declared.is_static && bound[axis] != 1)) continue;
    editor_.graph().sizes->RequireEqual(std::exchange(found[axis], bound[axis]), bound[axis], editor_.number());
  }
  return Cast(Reshape(in_memory, declared.is_scalar ? Extents() : declared.is_static ? bound : found), declared.type);
}

Expr MethodValues::InMemoryOrder(int32_t index) {
  Expr tensor(editor_, Resolve(index));
  if (editor_.value(tensor.id()).quantization != Quantization()) {
    tensor = Apply(Op::kView, {tensor}, NewExtents{tensor.shape()}, tensor.type());
  }
  return Conform(tensor, DeclarationOf(index));
}

Expr MethodValues::Tensor(int32_t index) {
  const Shape order = DeclarationOf(index).order;
  const Expr tensor = InMemoryOrder(index);
  return order.rank() == 0 ? tensor : Transpose(tensor, Inverse(order));
}

Scalar MethodValues::ScalarAt(int64_t index) {
  if (const auto known = scalars_.find(index); known != scalars_.end()) return known->second;
  const pte::Value& value = stored(index);
  if (const pte::Int* integer = value.value_as_Int()) {
    return {{editor_, editor_.Literal(integer->value(), DataType::kInt64), true}, integer->value()};
  }
  if (const pte::Bool* flag = value.value_as_Bool())
    return {ScalarOf(editor_, flag->value(), DataType::kBool), flag->value()};
  if (value.value_as_Double() == nullptr) editor_.Fail(BadModel("value ", index, " is not a number"));
  const double real = value.value_as_Double() != nullptr ? value.value_as_Double()->value() : 0;
  Scalar scalar{{editor_, editor_.Literal(real, DataType::kFp64), true}};
  // With so few digits, its products with extents are exact in a double too.
  constexpr int kMostFractionBits = 16;
  for (int bits = 0; bits <= kMostFractionBits && !scalar.numerator && std::abs(real) < 0x1p31; ++bits) {
    if (const double top = std::ldexp(real, bits); top == std::floor(top))
      scalar = {scalar.tensor, static_cast<int64_t>(top), 1 << bits};
  }
  return scalar;
}

Shape MethodValues::OrderIgnoredByPayload(int32_t index, const Shape& declared) const {
  const Declaration tensor = DeclarationOf(index);
  const Shape logical = Unpermute(tensor.in_memory, tensor.order);
  return PayloadIgnoresDimOrder(declared, logical, tensor.order) ? tensor.order : Shape();
}

ValueId MethodValues::ForPayload(int32_t index, const Value& as_read) {
  const ValueId id = QuantizedForPayload(index, as_read);
  return RelabelAxes({editor_, id}, Inverse(OrderIgnoredByPayload(index, as_read.shape))).id();
}

void MethodValues::BindPayloadOutput(int32_t index, ValueId id, const Shape& as_written) {
  Set(index, RelabelAxes({editor_, id}, OrderIgnoredByPayload(index, as_written)).id());
}

ValueId MethodValues::QuantizedForPayload(int32_t index, const Value& as_read) {
  const auto known = tensors_.find(index);
  const bool is_unread_input = known != tensors_.end() && unread_inputs_.contains(known->second);
  const ValueId id = Resolve(index);
  Value value = editor_.value(id);
  if (value.type == as_read.type && value.quantization == as_read.quantization) return id;
  const bool is_bias = value.type == DataType::kInt32 && as_read.type == DataType::kQint32;
  if (value.type != as_read.type && !is_bias)
    editor_.Fail(BadModel("a ", value.type, " argument is read as ", as_read.type));
  if (!editor_.status().ok()) return id;
  value.type = as_read.type;
  value.quantization = as_read.quantization;
  if (is_unread_input) return editor_.graph().values[id] = value, id;
  return value.is_constant() ? editor_.AddValue(value)
                             : editor_.Emit(Op::kView, {id}, NewExtents{value.extents}, &value);
}

void MethodValues::Bind(int32_t index, Expr tensor) {
  const Declaration declared = DeclarationOf(index);
  Set(index, Conform(declared.order.rank() == 0 ? tensor : Transpose(tensor, declared.order), declared).id());
}

void MethodValues::Overwrite(int32_t index, Expr tensor) {
  constexpr int kDeepestView = 16;
  for (int depth = 0; depth < kDeepestView; ++depth) {
    index = BaseInPlan(index).value_or(index);
    // Reading it first makes a state even of a buffer that is only written.
    Bind(index, Reshape(tensor, Tensor(index).shape()));
    if (!bases_.contains(index)) return;
    index = bases_[index];
  }
}

}  // namespace tare
