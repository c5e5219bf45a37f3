#include "runtime/import/tensor.h"

#include <utility>

#include "kernels/layout.h"

namespace tare::importer {

Result<Tensor> Tensor::Of(std::string name, const Encoding& encoding, const Shape& shape, FilePlace data) {
  TARE_TRY(shape.CheckLimits());
  const uint64_t columns = shape.from_end(1);
  if (shape.element_count() == 0) return BadModel("is empty");
  if (columns % encoding.block_values != 0) {
    return BadModel("has rows of ", columns, ", which are no whole blocks of ", encoding.name);
  }
  return Tensor{std::move(name), &encoding, shape.element_count() / columns, columns, std::move(data)};
}

Tensor Tensor::Rows(uint64_t first, uint64_t count) const {
  Tensor part = *this;
  part.rows = count;
  part.data.offset += first * row_bytes();
  part.scales.offset += first * row_blocks();
  return part;
}

Tensor Tensor::AsColumn() const {
  Tensor column = *this;
  if (encoding->is_float()) column.rows *= std::exchange(column.columns, 1);
  return column;
}

Result<TensorReader> TensorReader::Open(const Tensor& tensor, size_t interleaved_head) {
  TensorReader reader;
  reader.tensor_ = tensor;
  reader.interleaved_head_ = interleaved_head;
  TARE_ASSIGN(reader.data_file_, HostFileSystem().Open(*tensor.data.path, FileSystem::Mode::kRead));
  if (tensor.scales.path != nullptr) {
    TARE_ASSIGN(reader.scales_file_, HostFileSystem().Open(*tensor.scales.path, FileSystem::Mode::kRead));
  }
  return reader;
}

Status TensorReader::Read(const File& file, uint64_t offset, size_t row_bytes, size_t rows,
                          std::vector<uint8_t>& into) {
  into.resize(rows * row_bytes);
  const size_t head = interleaved_head_;
  if (head == 0) return file.Read(offset, std::as_writable_bytes(std::span(into)));
  staged_.resize(into.size());
  TARE_TRY(file.Read(offset, std::as_writable_bytes(std::span(staged_))));
  for (size_t row = 0; row < rows; ++row) {
    const size_t place = row - row % head + row % head / 2 + row % 2 * head / 2;
    std::copy_n(&staged_[row * row_bytes], row_bytes, &into[place * row_bytes]);
  }
  return {};
}

Result<const uint8_t*> TensorReader::Blocks(uint64_t first_row, size_t rows) {
  TARE_TRY(
      Read(*data_file_, tensor_.data.offset + first_row * tensor_.row_bytes(), tensor_.row_bytes(), rows, blocks_));
  return blocks_.data();
}

Result<const uint8_t*> TensorReader::ScalesApart(uint64_t first_row, size_t rows) {
  if (scales_file_ == nullptr) return static_cast<const uint8_t*>(nullptr);
  const size_t row_blocks = tensor_.row_blocks();
  TARE_TRY(Read(*scales_file_, tensor_.scales.offset + first_row * row_blocks, row_blocks, rows, scales_));
  return scales_.data();
}

Result<std::span<const float>> TensorReader::Values(uint64_t first_row, size_t rows) {
  const Encoding& encoding = *tensor_.encoding;
  const size_t row_blocks = tensor_.row_blocks();
  TARE_ASSIGN(const uint8_t* blocks, Blocks(first_row, rows));
  values_.resize(rows * tensor_.columns);
  encoding.decode(blocks, rows * row_blocks, values_.data());
  const auto multiply = [](std::span<float> values, float factor) {
    for (float& value : values) value *= factor;
  };
  TARE_ASSIGN(const uint8_t* scales, ScalesApart(first_row, rows));
  for (size_t i = 0; scales != nullptr && i < rows * row_blocks; ++i)
    multiply({&values_[i * encoding.block_values], encoding.block_values}, encoding.decode_scale(scales[i]));
  if (tensor_.multiplier != 1) multiply(values_, tensor_.multiplier);
  return std::span<const float>(values_);
}

Result<std::vector<float>> ReadValues(const Tensor& tensor, size_t count) {
  if (tensor.rows * tensor.columns != count) {
    return BadModel("'", tensor.name, "' has ", tensor.rows * tensor.columns, " values, but needs ", count);
  }
  TARE_ASSIGN(TensorReader reader, TensorReader::Open(tensor));
  TARE_ASSIGN(const std::span<const float> values, reader.Values(0, tensor.rows));
  return std::vector(values.begin(), values.end());
}

Result<bool> HaveSameValues(const Tensor& a, const Tensor& b) {
  constexpr uint64_t kRowsAtOnce = 16;
  if (a.rows != b.rows || a.columns != b.columns || a.columns > kernels::kMaxDepth) return false;
  TARE_ASSIGN(TensorReader a_reader, TensorReader::Open(a));
  TARE_ASSIGN(TensorReader b_reader, TensorReader::Open(b));
  for (uint64_t first = 0; first < a.rows; first += kRowsAtOnce) {
    const size_t rows = std::min(kRowsAtOnce, a.rows - first);
    TARE_ASSIGN(const std::span<const float> of_a, a_reader.Values(first, rows));
    TARE_ASSIGN(const std::span<const float> of_b, b_reader.Values(first, rows));
    if (!std::ranges::equal(of_a, of_b)) return false;
  }
  return true;
}

}  // namespace tare::importer
