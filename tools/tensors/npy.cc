#include "tools/tensors/npy.h"

#include <charconv>

#include "tools/tensors/files.h"

namespace tare::tools {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kVersionOffset = 6;
constexpr size_t kLengthOffset = 8;

std::string_view SkipSpaces(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t\n"), text.size()));
}

// The header is a Python dict. Returns the text from a key's value on, or nothing.
std::string_view ValueOf(std::string_view header, std::string_view key) {
  for (const char* quote : {"'", "\""}) {
    const size_t colon = header.find(':', header.find(Concat(quote, key, quote)));
    if (colon != std::string_view::npos) return SkipSpaces(header.substr(colon + 1));
  }
  return {};
}

std::optional<size_t> TakeNumber(std::string_view& text) {
  size_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc()) return std::nullopt;
  text.remove_prefix(end - text.data());
  return number;
}

// "(2, 3)", "(5,)" or "()". Python 2 wrote "(2L, 3L)".
Result<Shape> ParseShape(std::string_view text) {
  if (!text.starts_with('(')) return BadArgument("the header has no shape");
  Shape shape;
  for (text = SkipSpaces(text.substr(1)); !text.starts_with(')'); text = SkipSpaces(text)) {
    const std::optional<size_t> extent = TakeNumber(text);
    if (!extent) return BadArgument("the header's shape is not a tuple of sizes");
    shape.push_back(*extent);
    text.remove_prefix(std::min(text.find_first_not_of("L ,"), text.size()));
  }
  TARE_TRY(shape.CheckLimits());
  return shape;
}

struct StoredType {
  ElementType type;
  bool big_endian;
};

// "'<f4'"
Result<StoredType> ParseType(std::string_view text) {
  if (text.size() > 4 && (text[0] == '\'' || text[0] == '"')) {
    std::string_view rest = text.substr(3);
    const ElementType type{text[2], TakeNumber(rest).value_or(0)};
    const bool numeric =
        std::string_view("fiubc").find(type.kind) != std::string_view::npos || type == ElementType{'V', 2};
    if (numeric && std::has_single_bit(type.size) && type.size <= 32) return StoredType{type, text[1] == '>'};
  }
  return BadArgument("the elements are not plain numbers");
}

}  // namespace

Result<Array> ParseNpy(Bytes file) {
  if (HasTag(file, 0, "PK")) return BadArgument("this is an .npz archive; save each array with numpy.save");
  if (!HasTag(file, 0, kMagic) || file.size() < 12) return BadArgument("not a .npy file");
  const auto version = LoadUnaligned<uint8_t>(file, kVersionOffset);
  if (version < 1 || version > 3) return Unsupported(".npy version ", version, " is unknown");
  const size_t start = kLengthOffset + (version == 1 ? 2 : 4);
  const size_t length =
      version == 1 ? LoadUnaligned<uint16_t>(file, kLengthOffset) : LoadUnaligned<uint32_t>(file, kLengthOffset);
  if (!Fits(start, length, file.size())) return BadArgument("the header is cut short");

  const std::string_view header(reinterpret_cast<const char*>(file.data()) + start, length);
  TARE_ASSIGN(const StoredType stored, ParseType(ValueOf(header, "descr")));
  TARE_ASSIGN(const Shape shape, ParseShape(ValueOf(header, "shape")));
  const std::string_view fortran_order = ValueOf(header, "fortran_order");
  if (!fortran_order.starts_with("True") && !fortran_order.starts_with("False"))
    return BadArgument("the header has no order");

  const Bytes data = file.subspan(start + length);
  const uint64_t size = shape.element_count() * stored.type.size;
  if (data.size() < size)
    return BadArgument("it has ", data.size(), " bytes of data, but shape ", shape, " needs ", size);
  Array array{stored.type, shape, {data.begin(), data.begin() + size}};
  for (auto element = array.bytes.begin(); stored.big_endian && element != array.bytes.end();
       element += stored.type.size) {
    std::reverse(element, element + stored.type.size);
  }
  if (fortran_order.starts_with("False")) return array;
  Shape reversed;
  for (size_t axis = shape.rank(); axis-- > 0;) reversed.push_back(axis);
  array.shape = Permute(shape, reversed);
  return Transpose(std::move(array), reversed);
}

Result<Array> ReadNpy(const std::string& path) {
  TARE_ASSIGN(const std::string file, ReadWholeFile(path));
  return ParseNpy(std::as_bytes(std::span(file))).In(path);
}

Status WriteNpy(const std::string& path, const Array& array) {
  std::string header =
      Concat("{'descr': '", array.type.size == 1 ? "|" : "<", std::string(1, array.type.kind), array.type.size,
             "', 'fortran_order': False, 'shape': (", Join(array.shape), array.shape.rank() == 1 ? "," : "", "), }");
  constexpr size_t kPreamble = kLengthOffset + 2;
  header.resize(RoundUp(kPreamble + header.size() + 1, 64) - kPreamble - 1, ' ');
  header += '\n';
  std::string file(kMagic);
  file += {1, 0, static_cast<char>(header.size() & 0xff), static_cast<char>(header.size() >> 8)};
  file += header;
  file.insert(file.end(), reinterpret_cast<const char*>(array.bytes.data()),
              reinterpret_cast<const char*>(array.bytes.data()) + array.bytes.size());
  return WriteWholeFile(path, file);
}

}  // namespace tare::tools
