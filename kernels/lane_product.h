// fp32 products whose right side is a few registers wide. Its rows are loaded whole, and the left side's elements are
// broadcast, so that side may lie in any layout.
#pragma once

#include "kernels/decoder_kernels.h"
#include "kernels/vector.h"

namespace tare::kernels {
namespace {

template <class Isa>
class LaneProduct {
 public:
  using Floats = typename Isa::Floats;

  // A tile of sums takes three quarters of the registers.
  static constexpr size_t kRows = 6;
  static constexpr size_t kVectors = Isa::kRegisters / 8;
  static constexpr size_t kBandLanes = kVectors * Isa::kLanes;
  static_assert(kBandLanes <= kMaxBandLanes && kMaxDenseRows % kRows == 0);

  // sums [rows, lanes] = left [rows, depth] times right [depth, lanes], plus what it held times `fades` if there are
  // any.
  template <size_t kWidth>
  static void Multiply(MatrixView left, size_t rows, size_t depth, const float* right, const Floats* fades,
                       float* sums) {
    for (size_t row = 0; row < rows; row += kRows) {
      const MatrixView part = {left.At(row, 0), left.row_step, left.column_step};
      WithCount<kRows>(Min(kRows, rows - row), [&](auto count) {
        AddRows<count(), kWidth>(part, depth, right, fades, sums + row * kWidth * kLanes);
      });
    }
  }

  // Every row passes over one chunk of the panel while that is in the L1 cache.
  static void Dense(const DenseArgs& args) {
    constexpr size_t kChunk = (24 << 10) / (kBandLanes * sizeof(float));
    alignas(kLineBytes) float sums[kMaxDenseRows * kBandLanes];
    Floats ones[kVectors];
    for (Floats& lanes : ones) lanes = Isa::Splat(1);
    for (size_t first = 0; first < args.depth; first += kChunk) {
      Multiply<kVectors>({args.input + first, static_cast<ptrdiff_t>(args.depth), 1}, args.rows,
                         Min(kChunk, args.depth - first), args.panel + (1 + first) * kBandLanes,
                         first == 0 ? nullptr : ones, sums);
    }
    const Floats min = Isa::Splat(args.min), max = Isa::Splat(args.max);
    for (size_t row = 0; row < args.rows; ++row) {
      float *from = sums + row * kBandLanes, *output = args.output + row * args.output_step;
      float* to = args.columns == kBandLanes ? output : from;
      TARE_UNROLL
      for (size_t at = 0; at < kBandLanes; at += kLanes) {
        Store(to + at, Min(max, Max(min, Load<Floats>(from + at) + Load<Floats>(args.panel + at))));
      }
      if (to == from) std::memcpy(output, from, args.columns * sizeof(float));
    }
  }

 private:
  static constexpr size_t kLanes = Isa::kLanes;

  template <size_t kCount, size_t kWidth>
  [[gnu::noinline]] static void AddRows(const MatrixView left, size_t depth, const float* right, const Floats* fades,
                                        float* sums) {
    Floats totals[kCount][kWidth];
    TARE_UNROLL
    for (size_t row = 0; row < kCount; ++row) {
      TARE_UNROLL
      for (size_t v = 0; v < kWidth; ++v) {
        totals[row][v] = fades != nullptr ? Load<Floats>(sums + (row * kWidth + v) * kLanes) * fades[v] : Floats{};
      }
    }
    const float* column = left.data;
    for (size_t i = 0; i < depth; ++i, column += left.column_step, right += kWidth * kLanes) {
      Floats operands[kWidth];
      TARE_UNROLL
      for (size_t v = 0; v < kWidth; ++v) operands[v] = Load<Floats>(right + v * kLanes);
      TARE_UNROLL
      for (size_t row = 0; row < kCount; ++row) {
        const Floats factor = Isa::Splat(column[static_cast<ptrdiff_t>(row) * left.row_step]);
        TARE_UNROLL
        for (size_t v = 0; v < kWidth; ++v) totals[row][v] = Isa::MulAdd(factor, operands[v], totals[row][v]);
      }
    }
    TARE_UNROLL
    for (size_t row = 0; row < kCount; ++row) {
      TARE_UNROLL
      for (size_t v = 0; v < kWidth; ++v) Store(sums + (row * kWidth + v) * kLanes, totals[row][v]);
    }
  }
};

}  // namespace
}  // namespace tare::kernels
