#include "tools/tensors/made_up.h"

#include <charconv>
#include <cstring>
#include <random>

#include "tools/tensors/ports.h"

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

bool IsQuantized(tare_type type) { return type == TARE_QINT8 || type == TARE_QUINT8 || type == TARE_QINT32; }

// A float's last byte holds its sign and the top of its exponent, in all three formats.
void FillWithNoise(Array& array, tare_type type, std::mt19937& random) {
  for (std::byte& byte : array.bytes) byte = static_cast<std::byte>(random());
  if (IsQuantized(type)) return;
  const std::byte exponent{type == TARE_FP16 ? uint8_t{0x38} : uint8_t{0x3f}};
  for (size_t at = array.type.size - 1; at < array.bytes.size(); at += array.type.size) {
    array.bytes[at] = (array.bytes[at] & std::byte{0x80}) | exponent;
  }
}

// A narrower integer is the first bytes of a wider one, since elements are little-endian.
void FillWithIntegers(Array& array, int64_t first, int64_t step) {
  for (size_t at = 0; at < array.bytes.size(); at += array.type.size, first += step) {
    std::memcpy(&array.bytes[at], &first, array.type.size);
  }
}

// Transformers take their ids or samples first, as [batch, length], and then a mask of that shape or positions.
std::string_view Fill(Array& array, tare_type type, std::span<const MadeUpInput> earlier, std::mt19937& random) {
  if (array.type.kind == 'f' || array.type.kind == 'V' || IsQuantized(type)) {
    FillWithNoise(array, type, random);
    return "noise";
  }
  const Shape first = earlier.empty() ? Shape() : earlier[0].array.shape;
  const bool is_sequence = first.rank() >= 2;
  if (array.type.kind == 'b' || (is_sequence && earlier.size() == 1 && array.shape == Shape{first[0], first[1]})) {
    FillWithIntegers(array, 1, 0);
    return "ones";
  }
  if (first.rank() == 2 && earlier[0].values == "zeros" && first[1] > 1 && array.shape == Shape{first[1]}) {
    FillWithIntegers(array, 0, 1);
    return "positions";
  }
  return "zeros";
}

}  // namespace

Result<std::vector<MadeUpInput>> MakeUpInputs(std::span<const tare_port> ports, std::span<const std::string> shapes) {
  if (!shapes.empty() && shapes.size() != ports.size()) {
    return BadArgument("got ", shapes.size(), " shape(s), but the model has ", ports.size(), " input(s)");
  }
  std::mt19937 random(1);
  std::vector<MadeUpInput> inputs;
  for (size_t i = 0; i < ports.size(); ++i) {
    TARE_ASSIGN(const Shape shape, shapes.empty() ? ShapeOf(ports[i].max_shape) : ParseShape(shapes[i]));
    TARE_TRY(CheckInputShape(ports, i, shape));
    Array array = Array::Zeros(ElementType::Of(ports[i].type), shape);
    const std::string_view values = Fill(array, ports[i].type, inputs, random);
    inputs.push_back({std::move(array), values});
  }
  return inputs;
}

}  // namespace tare::tools
