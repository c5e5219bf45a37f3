// fp32 products that read their right side where it lies. For small or changing matrices, packing would cost more
// than it saves.
#pragma once

#include "kernels/decoder_kernels.h"
#include "kernels/vector.h"

namespace tare::kernels {
namespace {

// sums += factors [kRows, depth] times a matrix, of which `load(i, v)` gives vector v of row i.
template <class Isa, size_t kRows, size_t kVectors>
TARE_INLINE void AddProduct(const float* factors, size_t factor_stride, size_t depth, auto load,
                            typename Isa::Floats (&sums)[kRows][kVectors]) {
  for (size_t i = 0; i < depth; ++i) {
    typename Isa::Floats splats[kRows];
    TARE_UNROLL
    for (size_t row = 0; row < kRows; ++row) splats[row] = Isa::Splat(factors[row * factor_stride + i]);
    TARE_UNROLL
    for (size_t v = 0; v < kVectors; ++v) {
      const typename Isa::Floats right = load(i, v);
      TARE_UNROLL
      for (size_t row = 0; row < kRows; ++row) sums[row][v] = Isa::MulAdd(splats[row], right, sums[row][v]);
    }
  }
}

// Every element is summed in order of depth, so its bits do not depend on the tile that it falls in.
template <class Isa>
class FloatProduct {
 public:
  static void Multiply(const ProductArgs& args) {
    size_t row = 0;
    if constexpr (Isa::kRegisters >= 32) {
      for (; row + kProductRows <= args.rows; row += kProductRows) Band<kProductRows, 4>(args, row, 0);
    }
    for (; row + kProductRows / 2 <= args.rows; row += kProductRows / 2) Band<kProductRows / 2, 4>(args, row, 0);
    for (; row < args.rows; ++row) Band<1, 8>(args, row, 0);
  }

 private:
  using Floats = typename Isa::Floats;

  // Takes the columns from `column` on, in ever narrower tiles.
  template <size_t kRows, size_t kVectors>
  static void Band(const ProductArgs args, size_t row, size_t column) {
    constexpr size_t kWidth = kVectors * Isa::kLanes;
    for (; column + kWidth <= args.columns; column += kWidth) Tile<kRows, kVectors>(args, row, column, Isa::kBytes);
    if (column == args.columns) return;
    if constexpr (kVectors > 1) {
      Band<kRows, kVectors / 2>(args, row, column);
    } else if (column != 0) {
      Tile<kRows, 1>(args, row, args.columns - kWidth, Isa::kBytes);  // computes some columns again
    } else {
      Tile<kRows, 1>(args, row, column, (args.columns - column) * sizeof(float));
    }
  }

  // `bytes` of each vector are read and written.
  template <size_t kRows, size_t kVectors>
  TARE_INLINE static void Tile(const ProductArgs& args, size_t row, size_t column, size_t bytes) {
    const auto load = [&](size_t i, size_t v) {
      Floats x = {};
      std::memcpy(&x, args.right + i * args.columns + column + v * Isa::kLanes, bytes);
      return x;
    };
    const auto load_whole = [&](size_t i, size_t v) {
      return Load<Floats>(args.right + i * args.columns + column + v * Isa::kLanes);
    };
    Floats sums[kRows][kVectors] = {};
    if (bytes == Isa::kBytes) {
      AddProduct<Isa>(args.left + row * args.depth, args.depth, args.depth, load_whole, sums);
    } else {
      AddProduct<Isa>(args.left + row * args.depth, args.depth, args.depth, load, sums);
    }
    TARE_UNROLL
    for (size_t i = 0; i < kRows * kVectors; ++i) {
      const Floats sum = sums[i / kVectors][i % kVectors];
      std::memcpy(args.output + (row + i / kVectors) * args.columns + column + i % kVectors * Isa::kLanes, &sum, bytes);
    }
  }
};

}  // namespace
}  // namespace tare::kernels
