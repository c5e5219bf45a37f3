#include "backend/formats/aten/call.h"

#include "backend/formats/flatbuffer.h"

namespace tare::aten {

const Operator* FindOperator(std::string_view name) {
  for (const auto table :
       {Views, Pointwise, Scalars, Indexings, Reductions, Convolutions, Resamplings, Quantized, Llama}) {
    const std::span<const Operator> rows = table();
    if (const auto row = std::ranges::find(rows, name, &Operator::name); row != rows.end()) return &*row;
  }
  return nullptr;
}

void Call::Express(const Operator& op) {
  const Results results = op.express(*this);
  const std::vector<int32_t> indices = ResultIndices();
  if (!Require(results.tensors.size() <= indices.size() && (!indices.empty() || !results.scalar),
               "it has too few results"))
    return;
  if (results.scalar) values_.Bind(indices[0], *results.scalar);
  for (size_t i = 0; i < results.tensors.size(); ++i) values_.Bind(indices[i], results.tensors[i]);
}

// The last argument is what the operator returns: one value, or a list of them.
std::vector<int32_t> Call::ResultIndices() const {
  const size_t last = OrEmpty(call_.arguments()).size() - size_t{1};
  const schema::pte::TensorList* list = stored(last).value_as_TensorList();
  if (list == nullptr) return {index(last)};
  return {OrEmpty(list->values()).begin(), OrEmpty(list->values()).end()};
}

DataType Call::result_type(size_t result) const {
  const std::vector<int32_t> indices = ResultIndices();
  return values_.DeclaredType(result < indices.size() ? indices[result] : -1);
}

int32_t Call::index(size_t position) const {
  return Require(position < OrEmpty(call_.arguments()).size(), "it has too few arguments")
             ? call_.arguments()->Get(position)
             : -1;
}

std::vector<std::optional<Expr>> Call::tensors(size_t position) const {
  const schema::pte::TensorList* list = stored(position).value_as_TensorList();
  if (list == nullptr) list = stored(position).value_as_OptionalTensorList();
  std::vector<std::optional<Expr>> items;
  if (!Require(list != nullptr, "an argument is not a list of tensors")) return items;
  for (const int32_t item : OrEmpty(list->values())) {
    const bool is_none = item < 0 || values_.stored(item).value_as_Null() != nullptr;
    items.push_back(is_none ? std::nullopt : std::optional(values_.Tensor(item)));
  }
  return items;
}

Size Call::SizeAt(int64_t index) const {
  const Scalar number = values_.ScalarAt(index);
  if (number.numerator && number.denominator == 1) return *number.numerator;
  return editor().graph().sizes->NewElement();
}

std::vector<Size> Call::sizes(size_t position) const {
  constexpr size_t kLongestList = 1 << 16;
  std::vector<Size> items;
  const schema::pte::IntList* list = stored(position).value_as_IntList();
  if (list == nullptr) return has(position) ? std::vector{size(position)} : items;
  const Bytes indices = BytesIn(list->values());  // the verifier does not check their alignment
  if (!Require(indices.size() <= kLongestList * sizeof(int64_t), "a list is too long")) return items;
  for (size_t at = 0; at < indices.size(); at += sizeof(int64_t))
    items.push_back(SizeAt(LoadUnaligned<int64_t>(indices, at)));
  return items;
}

double Call::real(size_t position) const {
  const std::optional<double> number = editor().value(scalar(position).tensor.id()).literal;
  if (!number) Refuse("an argument must be fixed at export, and is not");
  return number.value_or(1);
}

std::vector<double> Call::reals(size_t position) const {
  const schema::pte::DoubleList* list = stored(position).value_as_DoubleList();
  const Bytes bytes = list != nullptr ? BytesIn(list->items()) : Bytes();
  std::vector<double> items;
  for (size_t at = 0; at < bytes.size(); at += sizeof(double)) items.push_back(LoadUnaligned<double>(bytes, at));
  return items;
}

std::string_view Call::text(size_t position) const {
  const schema::pte::Text* text = stored(position).value_as_Text();
  return text != nullptr ? TextOf(text->value()) : std::string_view();
}

int64_t Call::Fixed(Size size) const {
  if (!size.is_number()) Refuse("an argument must be fixed at export, and is not");
  return size.is_number() ? size.number() : 1;
}

size_t Call::Axis(Size axis, size_t rank) const {
  const auto count = static_cast<int64_t>(std::max<size_t>(rank, 1));
  const int64_t number = Fixed(axis);
  return Require(number >= -count && number < count, "an axis is out of range") ? (number + count) % count : 0;
}

bool Call::Require(bool holds, const char* complaint) const {
  if (!holds) editor().Fail(BadModel(complaint));
  return holds;
}

Expr Call::Refuse(const char* reason) const {
  editor().Fail({Code::kNeedsHost, Concat(reason, ". Run it in ExecuTorch with Tare's backend (docs/executorch.md)")});
  return Number(0, DataType::kFp32);
}

}  // namespace tare::aten
