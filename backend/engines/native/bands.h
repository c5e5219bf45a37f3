#pragma once

#include <vector>

#include "backend/engines/native/parallel.h"
#include "kernels/layout.h"

namespace tare::native {

// Spreads a GEMM over a pool when its left side must be prepared first, as by im2col. A band is a block of rows, and a
// strip a block of output channels. The unit of work is one band by one strip, and a thread prepares a band when it
// first comes to it.
class Bands {
 public:
  struct Band {
    size_t top, rows;
  };

  Bands() = default;
  // Bands are as even as whole tiles allow.
  Bands(size_t rows, size_t most_rows, size_t tile_rows, pthreadpool_t pool)
      : rows_(rows), pool_(pool), prepared_(Threads(pool)) {
    using kernels::DivideRoundingUp;
    if (rows != 0) band_rows_ = DivideRoundingUp(rows, DivideRoundingUp(rows, most_rows) * tile_rows) * tile_rows;
  }

  size_t band_rows() const { return band_rows_; }

  // Calls `prepare(band, thread)` and `multiply(band, strip, thread)`. A strip has `strip_weights` weights.
  void Run(size_t strips, size_t strip_weights, const auto& prepare, const auto& multiply) {
    constexpr size_t kTaskProducts = 128 << 10;  // a few microseconds of work
    constexpr size_t kRowsPerWeightRead = 4;     // reading a weight costs about as much as this many rows' products
    const size_t grain = 1 + kTaskProducts / ((band_rows_ + kRowsPerWeightRead) * strip_weights);
    std::ranges::fill(prepared_, SIZE_MAX);
    const size_t units = kernels::DivideRoundingUp(rows_, band_rows_) * strips;
    ParallelRanges(pool_, units, grain, [&](size_t first, size_t count, size_t thread) {
      for (size_t unit = first; unit < first + count; ++unit) {
        const size_t top = unit / strips * band_rows_;
        const Band band{top, std::min(band_rows_, rows_ - top)};
        if (prepared_[thread] != top) {
          prepare(band, thread);
          prepared_[thread] = top;
        }
        multiply(band, unit % strips, thread);
      }
    });
  }

 private:
  size_t rows_ = 0;
  size_t band_rows_ = 1;
  pthreadpool_t pool_ = nullptr;
  std::vector<size_t> prepared_;  // by thread: the top of its latest band
};

}  // namespace tare::native
