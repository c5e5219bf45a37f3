#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backend/base/file_system.h"
#include "runtime/import/encodings.h"

namespace tare::importer {

// A file is open only while one of its tensors is being read.
struct FilePlace {
  std::shared_ptr<const std::string> path;
  uint64_t offset = 0;
};

// Where a checkpoint keeps a tensor, seen as a matrix whose columns are its last axis. It lies within its files.
struct Tensor {
  std::string name;
  const Encoding* encoding = nullptr;
  uint64_t rows = 0;
  uint64_t columns = 0;
  FilePlace data;
  FilePlace scales;      // if the encoding keeps them apart
  float multiplier = 1;  // of every value

  // Fails if the tensor is empty, or its rows are not whole blocks.
  static Result<Tensor> Of(std::string name, const Encoding& encoding, const Shape& shape, FilePlace data);

  uint64_t row_blocks() const { return columns / encoding->block_values; }
  uint64_t row_bytes() const { return row_blocks() * encoding->block_bytes; }
  uint64_t bytes() const { return rows * row_bytes(); }
  Tensor Rows(uint64_t first, uint64_t count) const;
  // A vector of floats with each in a row of its own, where it can be picked or reordered. Blocks stay as they are.
  Tensor AsColumn() const;
};

// Reads a tensor some rows at a time. What it returns lasts until the same call is made again.
class TensorReader {
 public:
  // With an `interleaved_head`, each head of that many rows comes out with its even rows first, then its odd ones.
  static Result<TensorReader> Open(const Tensor& tensor, size_t interleaved_head = 0);

  Result<const uint8_t*> Blocks(uint64_t first_row, size_t rows);
  // Null if the blocks hold their own.
  Result<const uint8_t*> ScalesApart(uint64_t first_row, size_t rows);
  Result<std::span<const float>> Values(uint64_t first_row, size_t rows);

 private:
  Status Read(const File& file, uint64_t offset, size_t row_bytes, size_t rows, std::vector<uint8_t>& into);

  Tensor tensor_;
  size_t interleaved_head_ = 0;
  std::unique_ptr<File> data_file_, scales_file_;
  std::vector<uint8_t> blocks_, scales_, staged_;
  std::vector<float> values_;
};

// For the small tensors that planning needs. Fails unless there are `count` values.
Result<std::vector<float>> ReadValues(const Tensor& tensor, size_t count);

Result<bool> HaveSameValues(const Tensor& a, const Tensor& b);

}  // namespace tare::importer
