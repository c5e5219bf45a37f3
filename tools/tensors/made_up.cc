#include "tools/tensors/made_up.h"

#include <charconv>
#include <random>

#include "runtime/ports.h"

namespace tare::tools {
namespace {

Result<Shape> ParseShape(const std::string& text) {
  Shape shape;
  const char* const end = text.data() + text.size();
  for (const char* at = text.data();; ++at) {
    size_t extent = 0;
    const auto [next, error] = std::from_chars(at, end, extent);
    if (error != std::errc() || (next != end && *next != 'x')) return BadArgument("'", text, "' is not like 4x2048");
    shape.push_back(extent);
    if (at = next; at == end) break;
  }
  TARE_TRY(shape.CheckLimits());
  return shape;
}

// A float's last byte holds its sign and the top of its exponent, in all three formats.
void FillWithNoise(Array& array, DataType type, std::mt19937& random) {
  if (type == DataType::kInt32 || type == DataType::kInt64) return;
  for (std::byte& byte : array.bytes) byte = static_cast<std::byte>(random());
  if (HasTensorScale(type)) return;
  const std::byte exponent{type == DataType::kFp16 ? uint8_t{0x38} : uint8_t{0x3f}};
  for (size_t at = array.type.size - 1; at < array.bytes.size(); at += array.type.size) {
    array.bytes[at] = (array.bytes[at] & std::byte{0x80}) | exponent;
  }
}

}  // namespace

Result<std::vector<Array>> MakeUpInputs(const Graph& graph, std::span<const std::string> shapes) {
  if (!shapes.empty() && shapes.size() != graph.inputs.size()) {
    return BadArgument("got ", shapes.size(), " shape(s), but the model has ", graph.inputs.size(), " input(s)");
  }
  std::mt19937 random(1);
  std::vector<Array> arrays;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const Value& value = graph.values[graph.inputs[i].value];
    TARE_ASSIGN(const Shape shape, shapes.empty() ? LogicalShape(graph.inputs[i], value.shape) : ParseShape(shapes[i]));
    TARE_TRY(AcceptInputShape(graph, i, shape).status());
    FillWithNoise(arrays.emplace_back(Array::Zeros(ElementType::Of(value.type), shape)), value.type, random);
  }
  return arrays;
}

}  // namespace tare::tools
