// fp32 products that read their right side where it lies. For small or changing matrices, packing would cost more
// than it saves.
#pragma once

#include "kernels/decoder_kernels.h"
#include "kernels/vector.h"

namespace tare::kernels {
namespace {

// sums += factors [kRows, depth] times a matrix, of which `load(i, v)` gives vector v of row i.
//
// On Arm a broadcast takes a vector pipe, but a product can read its factor from any lane. This does as much of the
// depth as the factors' layout allows in that way, and returns how much that was.
template <class Isa, size_t kRows, size_t kVectors>
TARE_INLINE size_t AddProductByLanes(const MatrixView factors, size_t depth, auto load,
                                     typename Isa::Floats (&sums)[kRows][kVectors]) {
  size_t i = 0;
  if constexpr (requires { &Isa::AddTimesLane; }) {
    using Floats = typename Isa::Floats;
    constexpr size_t kLanes = Isa::kLanes;
    const auto add_step = [&](size_t step, auto add) TARE_INLINE_LAMBDA {
      Floats right = load(step, 0);
      TARE_UNROLL
      for (size_t v = 0; v < kVectors; ++v) {
        const Floats next = v + 1 < kVectors ? load(step, v + 1) : right;
        TARE_UNROLL
        for (size_t row = 0; row < kRows; ++row) add(sums[row][v], right, row);
        right = next;
      }
    };
    for (; factors.column_step == 1 && i + kLanes <= depth; i += kLanes) {
      Floats steps[kRows];
      TARE_UNROLL
      for (size_t row = 0; row < kRows; ++row) steps[row] = Load<Floats>(factors.At(row, 0) + i);
      TARE_UNROLL
      for (size_t lane = 0; lane < kLanes; ++lane) {
        add_step(i + lane, [&](Floats& sum, Floats right, size_t row)
                               TARE_INLINE_LAMBDA { Isa::AddTimesLane(sum, right, steps[row], lane); });
      }
    }
    static_assert(kRows <= 2 * kLanes);
    for (; kRows >= kLanes && factors.row_step == 1 && i < depth; ++i) {
      const float* column = factors.At(0, i);
      const Floats first = Load<Floats>(column), last = Load<Floats>(column + kRows - kLanes);
      add_step(i, [&](Floats& sum, Floats right, size_t row) TARE_INLINE_LAMBDA {
        Isa::AddTimesLane(sum, right, row < kLanes ? first : last, row < kLanes ? row : row + kLanes - kRows);
      });
    }
  }
  return i;
}

// The whole of such a product, for factors in rows.
template <class Isa, size_t kRows, size_t kVectors>
TARE_INLINE void AddProduct(const float* factors, size_t factor_stride, size_t depth, auto load,
                            typename Isa::Floats (&sums)[kRows][kVectors]) {
  const MatrixView view = {factors, static_cast<ptrdiff_t>(factor_stride), 1};
  for (size_t i = AddProductByLanes<Isa>(view, depth, load, sums); i < depth; ++i) {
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
