#include "runtime/import/tensor_converter.h"

#include <cmath>

#include "backend/engines/weight_sources.h"

namespace tare::importer {
namespace {

constexpr size_t kSliceValues = 256 << 10;

Result<Distortion> ConvertRows(const Tensor& tensor, TensorReader& reader, uint64_t first, size_t rows, DataType type,
                               std::byte* codes, std::byte* scales) {
  if (tensor.encoding->exact_type == type && tensor.multiplier == 1) {
    TARE_ASSIGN(const uint8_t* blocks, reader.Blocks(first, rows));
    TARE_ASSIGN(const uint8_t* scales_apart, reader.ScalesApart(first, rows));
    tensor.encoding->split(blocks, scales_apart, rows * tensor.row_blocks(), codes, scales);
    const Bytes table(scales, static_cast<size_t>(ScaleBytes(type, rows, tensor.columns)));
    if (const std::optional<BadScale> bad = FindBadScale(*WeightFormatOf(type), table, ScaleRule::kFinite)) {
      return BadModel("holds the scale ", bad->value, "; scales must be finite");
    }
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

TensorConverter::TensorConverter(std::vector<Tensor> parts, DataType type, size_t interleaved_head)
    : parts_(std::move(parts)), type_(type), interleaved_head_(interleaved_head) {
  const uint64_t columns = parts_[0].columns;
  data_.row_bytes = ByteSize(type, {1, static_cast<size_t>(columns)});
  scales_.row_bytes = ScaleBytes(type, 1, columns);
  const size_t step = RoundUp(1 + kSliceValues / columns, std::max<size_t>(interleaved_head, 1));
  for (size_t part = 0; part < parts_.size(); ++part) {
    for (uint64_t first = 0; first < parts_[part].rows; first += step) {
      slices_.push_back({part, first, rows_, static_cast<size_t>(std::min<uint64_t>(step, parts_[part].rows - first))});
      rows_ = slices_.back().end();
    }
  }
}

uint64_t TensorConverter::source_bytes() const {
  uint64_t total = 0;
  for (const Tensor& part : parts_) total += part.bytes();
  return total;
}

Constant TensorConverter::Share(const Output& output, std::string name) {
  return {.name = std::move(name), .size = rows_ * output.row_bytes, .source = {shared_from_this(), &output}};
}

Status TensorConverter::Convert(size_t slice, OpenPart& open, Converted& into) {
  const auto [index, first_in_part, first, rows] = slices_[slice];
  const Tensor& part = parts_[index];
  if (!open || open->first != index) {
    TARE_ASSIGN(TensorReader reader, TensorReader::Open(part, interleaved_head_));
    open.emplace(index, std::move(reader));
  }
  into.data.resize(rows * data_.row_bytes);
  into.scales.resize(rows * scales_.row_bytes);
  TARE_ASSIGN(const Distortion added,
              ConvertRows(part, open->second, first_in_part, rows, type_, into.data.data(), into.scales.data())
                  .In(*part.data.path, ": '", part.name, "'"));
  if (slice != slices_counted_) return {};
  ++slices_counted_;
  distortion_ += added;
  for (Output* output : {&data_, &scales_}) {
    if (slice == 0) output->so_far = std::make_unique<DigestStream>();
    output->so_far->Add(output == &data_ ? into.data : into.scales);
    if (slices_counted_ == slices_.size()) output->digest = std::exchange(output->so_far, nullptr)->Finish();
  }
  return on_progress ? on_progress(rows * part.row_bytes()) : Status();
}

Result<SharedBytes> TensorConverter::Read(const Output& output, uint64_t offset, uint64_t size) {
  TARE_ASSIGN(Block block, Block::Allocate(size));
  const MutexLock guard(mutex_);
  size_t slice = std::ranges::upper_bound(slices_, offset / output.row_bytes, {}, &Slice::end) - slices_.begin();
  window_.erase(window_.begin(), window_.lower_bound(slice));
  OpenPart open;
  for (uint64_t at = offset, length = 0; at < offset + size; at += length, ++slice) {
    if (!window_.contains(slice)) {
      Converted converted;
      TARE_TRY(Convert(slice, open, converted));
      window_[slice] = std::move(converted);
    }
    const Bytes all = &output == &data_ ? window_[slice].data : window_[slice].scales;
    const Bytes rest = all.subspan(at - slices_[slice].first * output.row_bytes);
    length = std::min<uint64_t>(rest.size(), offset + size - at);
    std::ranges::copy(rest.first(length), block.data() + (at - offset));
    // Scales are read after their data, so the slice is done. Keeping it would cost far more memory than the scales.
    if (&output == &scales_ && length == rest.size()) window_.erase(slice);
  }
  if (scales_.row_bytes == 0 && offset + size == rows_ * data_.row_bytes) window_.clear();
  return std::move(block).Share();
}

Status TensorConverter::Finish(const Consumer& consume) {
  const MutexLock guard(mutex_);
  OpenPart open;
  Converted converted;
  for (size_t slice = slices_counted_; slice < slices_.size(); ++slice) {
    TARE_TRY(Convert(slice, open, converted));
    if (!consume) continue;
    TARE_TRY(consume(data_, slices_[slice].first * data_.row_bytes, converted.data));
    if (scales_.row_bytes != 0) TARE_TRY(consume(scales_, slices_[slice].first * scales_.row_bytes, converted.scales));
  }
  return {};
}

}  // namespace tare::importer
