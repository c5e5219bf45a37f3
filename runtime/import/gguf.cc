#include "runtime/import/gguf.h"

#include <cmath>

#include "runtime/import/checkpoint.h"

namespace tare::importer {
namespace {

constexpr uint32_t kGgufString = 8;
constexpr uint32_t kGgufList = 9;
constexpr uint64_t kMaxGgufEntries = 1 << 20;
constexpr uint64_t kMaxGgufListSize = 1 << 22;
constexpr int kMaxGgufListDepth = 4;  // bounds the recursion on a damaged file

struct NumberType {
  size_t size;
  double (*read)(Bytes bytes, size_t index);
};

template <typename T>
constexpr NumberType kNumber = {
    sizeof(T), [](Bytes bytes, size_t i) { return static_cast<double>(LoadUnaligned<T>(bytes, i * sizeof(T))); }};

// By GGUF's number for the type. 7 is a boolean.
constexpr NumberType kNumberTypes[] = {kNumber<uint8_t>,
                                       kNumber<int8_t>,
                                       kNumber<uint16_t>,
                                       kNumber<int16_t>,
                                       kNumber<uint32_t>,
                                       kNumber<int32_t>,
                                       kNumber<float>,
                                       kNumber<uint8_t>,
                                       {},
                                       {},
                                       kNumber<uint64_t>,
                                       kNumber<int64_t>,
                                       kNumber<double>};

}  // namespace

class GgufHeader::Cursor {
 public:
  explicit Cursor(Bytes bytes) : bytes_(bytes) {}

  uint64_t offset() const { return offset_; }
  Bytes Since(uint64_t offset) const { return bytes_.subspan(offset, offset_ - offset); }

  Result<Bytes> Take(uint64_t size) {
    if (!Fits(offset_, size, bytes_.size())) return CutShort(bytes_.size(), std::max(size, offset_ + size));
    offset_ += size;
    return Since(offset_ - size);
  }

  template <typename T>
  Result<T> Read() {
    TARE_ASSIGN(const Bytes bytes, Take(sizeof(T)));
    return LoadUnaligned<T>(bytes, 0);
  }

  Result<std::string_view> ReadText() {
    TARE_ASSIGN(const uint64_t size, Read<uint64_t>());
    TARE_ASSIGN(const Bytes bytes, Take(size));
    return std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }

  // Moves past a value. Lists of lists are legal, though nothing that Tare reads is one.
  Result<Setting> ReadValue(uint32_t type, int depth = 0) {
    Setting value{.type = type, .is_list = type == kGgufList};
    if (value.is_list) {
      TARE_ASSIGN(value.type, Read<uint32_t>());
      TARE_ASSIGN(value.count, Read<uint64_t>());
    }
    if (value.type >= std::size(kNumberTypes) || value.count > kMaxGgufListSize || depth > kMaxGgufListDepth) {
      return BadModel("its type or length is damaged");
    }
    const uint64_t start = offset_;
    TARE_TRY(Take(value.count * kNumberTypes[value.type].size).status());
    for (uint64_t i = 0; value.type == kGgufString && i < value.count; ++i) TARE_TRY(ReadText().status());
    for (uint64_t i = 0; value.type == kGgufList && i < value.count; ++i) {
      TARE_TRY(ReadValue(kGgufList, depth + 1).status());
    }
    value.bytes = Since(start);
    return value;
  }

 private:
  Bytes bytes_;
  uint64_t offset_ = 0;
};

Status GgufHeader::ReadSetting(Cursor& cursor) {
  TARE_ASSIGN(const std::string_view key, cursor.ReadText());
  TARE_ASSIGN(const uint32_t type, cursor.Read<uint32_t>());
  TARE_ASSIGN(settings_[std::string(key)], cursor.ReadValue(type).In("'", key, "'"));
  return {};
}

Status GgufHeader::ReadTensor(Cursor& cursor, const FilePlace& file) {
  TARE_ASSIGN(const std::string_view name, cursor.ReadText());
  TARE_ASSIGN(const uint32_t rank, cursor.Read<uint32_t>());
  if (rank > kMaxRank) return BadModel("'", name, "' has rank ", rank);
  std::vector<uint64_t> extents(rank);
  for (size_t axis = rank; axis-- > 0;) {
    TARE_ASSIGN(extents[axis], cursor.Read<uint64_t>());
  }
  const Shape shape = Shape::Of(extents);
  TARE_ASSIGN(const uint32_t type, cursor.Read<uint32_t>());
  TARE_ASSIGN(const uint64_t offset, cursor.Read<uint64_t>());
  TARE_ASSIGN(const Encoding* encoding, GgufEncoding(type).In("'", name, "'"));
  TARE_ASSIGN(tensors.emplace_back(),
              Tensor::Of(std::string(name), *encoding, shape, {file.path, offset}).In("'", name, "'"));
  return {};
}

Result<GgufHeader> GgufHeader::Parse(Bytes file, const std::string& path) {
  if (!HasTag(file, 0, "GGUF")) return BadModel("not a GGUF file or a Hugging Face folder");
  Cursor cursor(file);
  TARE_TRY(cursor.Take(4).status());
  TARE_ASSIGN(const uint32_t version, cursor.Read<uint32_t>());
  if (version != 0 && version % (1 << 24) == 0) return Unsupported("this GGUF file is big-endian");
  if (version != 2 && version != 3) return Unsupported("this is GGUF version ", version, "; Tare reads 2 and 3");
  TARE_ASSIGN(const uint64_t tensor_count, cursor.Read<uint64_t>());
  TARE_ASSIGN(const uint64_t setting_count, cursor.Read<uint64_t>());
  if (std::max(tensor_count, setting_count) > kMaxGgufEntries) return BadModel("the header's counts are damaged");

  GgufHeader header;
  const FilePlace place{std::make_shared<std::string>(path)};
  for (uint64_t i = 0; i < setting_count; ++i) TARE_TRY(header.ReadSetting(cursor));
  for (uint64_t i = 0; i < tensor_count; ++i) TARE_TRY(header.ReadTensor(cursor, place));

  TARE_ASSIGN(const uint32_t alignment, header.Count("general.alignment", 32));
  if (!std::has_single_bit(alignment)) return BadModel("general.alignment is ", alignment);
  uint64_t end = 0;
  for (Tensor& tensor : header.tensors) {
    if (tensor.data.offset > INT64_MAX) return BadModel("'", tensor.name, "' has a damaged offset");
    tensor.data.offset += RoundUp(cursor.offset(), alignment);
    end = std::max(end, tensor.data.offset + tensor.bytes());
  }
  if (end > file.size()) return CutShort(file.size(), end);
  return header;
}

Result<GgufHeader::Setting> GgufHeader::Find(const std::string& key, bool is_text, bool is_list) const {
  const auto found = settings_.find(key);
  if (found == settings_.end()) return BadModel("'", key, "' is missing");
  const Setting& value = found->second;
  if (value.is_list == is_list && value.type != kGgufList && (value.type == kGgufString) == is_text) return value;
  return BadModel("'", key, "' must be ", is_list ? "a list of " : "a ", is_text ? "string" : "number",
                  is_list ? "s" : "");
}

Result<double> GgufHeader::Number(const std::string& key, std::optional<double> fallback) const {
  if (fallback && !Has(key)) return *fallback;
  TARE_ASSIGN(const Setting value, Find(key, /*is_text=*/false, /*is_list=*/false));
  return kNumberTypes[value.type].read(value.bytes, 0);
}

Result<uint32_t> GgufHeader::Count(const std::string& key, std::optional<uint32_t> fallback) const {
  TARE_ASSIGN(const double number, Number(key, fallback));
  if (number >= 0 && number <= UINT32_MAX && number == std::floor(number)) return static_cast<uint32_t>(number);
  return BadModel("'", key, "' is ", number, ", but must be a whole number");
}

Result<std::string> GgufHeader::Text(const std::string& key, const char* fallback) const {
  if (fallback != nullptr && !Has(key)) return fallback;
  TARE_ASSIGN(const Setting value, Find(key, /*is_text=*/true, /*is_list=*/false));
  return std::string(*Cursor(value.bytes).ReadText());
}

Result<std::vector<std::string>> GgufHeader::Texts(const std::string& key) const {
  std::vector<std::string> texts;
  if (!Has(key)) return texts;
  TARE_ASSIGN(const Setting value, Find(key, /*is_text=*/true, /*is_list=*/true));
  texts.reserve(value.count);
  for (Cursor cursor(value.bytes); texts.size() < value.count;) texts.emplace_back(*cursor.ReadText());
  return texts;
}

Result<std::vector<double>> GgufHeader::Numbers(const std::string& key) const {
  std::vector<double> numbers;
  if (!Has(key)) return numbers;
  TARE_ASSIGN(const Setting value, Find(key, /*is_text=*/false, /*is_list=*/true));
  for (size_t i = 0; i < value.count; ++i) numbers.push_back(kNumberTypes[value.type].read(value.bytes, i));
  return numbers;
}

}  // namespace tare::importer
