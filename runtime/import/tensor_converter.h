#pragma once

#include <functional>
#include <map>

#include "backend/base/mutex.h"
#include "backend/formats/model_bytes.h"
#include "runtime/import/quantize.h"
#include "runtime/import/tensor.h"

namespace tare::importer {

// Makes one constant and its scales from one or more tensors, stacked by rows. It converts as it is read, in
// slices that fit a core's cache. Reading some rows' data and then their scales, in order, converts each slice once.
class TensorConverter : public std::enable_shared_from_this<TensorConverter> {
 public:
  // `interleaved_head` is as for TensorReader.
  TensorConverter(std::vector<Tensor> parts, DataType type, size_t interleaved_head);

  // Each keeps this alive, and knows its digest once all is converted.
  Constant Data(std::string name) { return Share(data_, std::move(name)); }
  Constant Scales(std::string name) { return Share(scales_, std::move(name)); }

  // Converts what has not been yet, and gives each slice of the data and of the scales to `consume`.
  using Consumer = std::function<Status(const Source& output, uint64_t offset, Bytes bytes)>;
  Status Finish(const Consumer& consume = {});

  const std::vector<Tensor>& parts() const { return parts_; }
  DataType type() const { return type_; }
  uint64_t source_bytes() const;
  Distortion distortion() const {
    const MutexLock guard(mutex_);
    return distortion_;
  }

  std::function<Status(uint64_t source_bytes)> on_progress;  // a failure ends the conversion

 private:
  struct Output final : Source {
    explicit Output(TensorConverter& converter) : owner(converter) {}
    Result<SharedBytes> Read(uint64_t offset, uint64_t size) const override { return owner.Read(*this, offset, size); }
    std::optional<Digest> KnownDigest(uint64_t, uint64_t) const override { return digest; }

    TensorConverter& owner;
    uint64_t row_bytes = 0;
    std::unique_ptr<DigestStream> so_far;
    std::optional<Digest> digest;
  };
  struct Slice {
    size_t part;
    uint64_t first_in_part;
    uint64_t first;
    size_t rows;

    uint64_t end() const { return first + rows; }
  };
  struct Converted {
    std::vector<std::byte> data;
    std::vector<std::byte> scales;
  };
  // The index and the reader of the part that was converted last.
  using OpenPart = std::optional<std::pair<size_t, TensorReader>>;

  Constant Share(const Output& output, std::string name);
  Result<SharedBytes> Read(const Output& output, uint64_t offset, uint64_t size);
  Status Convert(size_t slice, OpenPart& open, Converted& into) TARE_REQUIRES(mutex_);

  const std::vector<Tensor> parts_;
  const DataType type_;
  const size_t interleaved_head_;
  std::vector<Slice> slices_;
  uint64_t rows_ = 0;
  Output data_{*this};
  Output scales_{*this};

  mutable Mutex mutex_;
  std::map<size_t, Converted> window_ TARE_GUARDED_BY(mutex_);  // the slices of the latest read
  size_t slices_counted_ TARE_GUARDED_BY(mutex_) = 0;           // in the digests and the distortion
  Distortion distortion_ TARE_GUARDED_BY(mutex_);
};

}  // namespace tare::importer
