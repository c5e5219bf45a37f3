#include "tools/import/transfer.h"

#include <cmath>

namespace tare::tools {
namespace {

constexpr size_t kSliceValues = 256 << 10;

Result<Distortion> Convert(const Tensor& tensor, TensorReader& reader, uint64_t first, size_t rows, DataType type,
                           std::byte* codes, std::byte* scales) {
  if (tensor.encoding->twin == type && tensor.multiplier == 1) {
    TARE_ASSIGN(const uint8_t* blocks, reader.Blocks(first, rows));
    TARE_ASSIGN(const uint8_t* scales_apart, reader.ScalesApart(first, rows));
    tensor.encoding->split(blocks, scales_apart, rows * tensor.row_blocks(), codes, scales);
    TARE_TRY(CheckRecords(type, {scales, static_cast<size_t>(ScaleBytes(type, rows, tensor.columns))}));
    return Distortion();
  }
  TARE_ASSIGN(const std::span<const float> values, reader.Values(first, rows));
  if (type != DataType::kFp32) return QuantizeRows(type, values, tensor.columns, codes, scales);
  for (const float value : values) {
    if (!std::isfinite(value)) return BadModel("holds the value ", value, "; weights must be finite");
  }
  std::memcpy(codes, values.data(), values.size_bytes());
  return Distortion();
}

}  // namespace

uint64_t Transfer::source_bytes() const {
  uint64_t total = 0;
  for (const Tensor& part : parts) total += part.bytes();
  return total;
}

Result<Distortion> Transfer::Run(const std::function<void(uint64_t)>& advance) const {
  Distortion total;
  std::vector<std::byte> codes, scale_table;
  for (const Tensor& part : parts) {
    TARE_ASSIGN(TensorReader reader, TensorReader::Open(part, interleaved_head));
    const size_t step = RoundUp(1 + kSliceValues / part.columns, std::max<size_t>(interleaved_head, 1));
    for (uint64_t first = 0; first < part.rows; first += step) {
      const size_t rows = std::min<uint64_t>(step, part.rows - first);
      codes.resize(ByteSize(type, {rows, part.columns}));
      scale_table.resize(ScaleBytes(type, rows, part.columns));
      TARE_ASSIGN(const Distortion added, Convert(part, reader, first, rows, type, codes.data(), scale_table.data())
                                              .In(*part.data.path, ": '", part.name, "'"));
      total += added;
      TARE_TRY(data->Append(codes));
      if (scales != nullptr) TARE_TRY(scales->Append(scale_table));
      advance(rows * part.row_bytes());
    }
  }
  return total;
}

}  // namespace tare::tools
