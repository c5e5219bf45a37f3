// fp32 products whose right side is a few registers wide. Its rows are loaded whole, and the left side's elements are
// broadcast, so that side may lie in any layout.
#pragma once

#include "kernels/decoder_kernels.h"
#include "kernels/float_product.h"
#include "kernels/vector.h"

namespace tare::kernels {
namespace {

template <class Isa>
class LaneProduct {
 public:
  using Floats = typename Isa::Floats;

  // A tile of sums takes three quarters of the registers.
  static constexpr size_t kRows = kDenseTileRows;
  static constexpr size_t kVectors = Isa::kRegisters / 8;
  static constexpr size_t kBandLanes = kVectors * Isa::kLanes;
  static_assert(kBandLanes <= kMaxBandLanes);

  // sums [rows, lanes] = left [rows, depth] times right [depth, lanes], plus what it held times `rescales` if there are
  // any.
  template <size_t kWidth>
  static void Multiply(MatrixView left, size_t rows, size_t depth, const float* right, const Floats* rescales,
                       float* sums) {
    for (size_t row = 0; row < rows; row += kRows) {
      const MatrixView part = {left.At(row, 0), left.row_step, left.column_step};
      WithCount<kRows>(Min(kRows, rows - row), [&](auto count) {
        AddRows<count(), kWidth>(part, depth, right, rescales, sums + row * kWidth * kLanes, NoPrefetch());
      });
    }
  }

  // Every row passes over one chunk of the panel while that is in the L1 cache. Meanwhile the next one is fetched, at
  // an even pace: a model's weights come from memory, and few rows would otherwise spend as long waiting as working.
  static void Dense(const DenseArgs& args) {
    constexpr size_t kChunk = (16 << 10) / (kBandLanes * sizeof(float));
    alignas(kLineBytes) float sums[kMaxDenseRows * kBandLanes];
    alignas(kLineBytes) float widened[kChunk * kBandLanes];
    Floats ones[kVectors];
    for (Floats& lanes : ones) lanes = Isa::Splat(1);
    const size_t row_bytes = kBandLanes * ElementBytes(args.type);
    const size_t pace = DivideRoundingUp(row_bytes, DivideRoundingUp(args.rows, kRows));
    for (size_t first = 0; first < args.depth; first += kChunk) {
      const size_t depth = Min(kChunk, args.depth - first);
      const std::byte* chunk = args.panel + kBandLanes * sizeof(float) + first * row_bytes;
      if (args.type == FloatType::kFp16) WidenFp16(chunk, depth * kBandLanes, widened);
      const float* weights = args.type == FloatType::kFp16 ? widened : reinterpret_cast<const float*>(chunk);
      Prefetch next = {chunk + depth * row_bytes, pace};
      for (size_t row = 0; row < args.rows; row += kRows, next.address += depth * pace) {
        const MatrixView part = {args.input + row * args.input_step + first, static_cast<ptrdiff_t>(args.input_step),
                                 1};
        WithCount<kRows>(Min(kRows, args.rows - row), [&](auto count) {
          AddRows<count(), kVectors>(part, depth, weights, first == 0 ? nullptr : ones, sums + row * kBandLanes, next);
        });
      }
    }
    args.type == FloatType::kFp16 ? WriteOutput<FloatType::kFp16>(args, sums)
                                  : WriteOutput<FloatType::kFp32>(args, sums);
  }

  static void WidenFp16(const std::byte* x, size_t size, float* y) {
    constexpr size_t kHalf = ElementBytes(FloatType::kFp16);
    if (size < kLanes) {
      std::byte padded[kLanes * kHalf] = {};
      std::memcpy(padded, x, size * kHalf);
      const Floats wide = Isa::LoadFp16(padded);
      std::memcpy(y, &wide, size * sizeof(float));
      return;
    }
    for (size_t i = 0; i + kLanes < size; i += kLanes) Store(y + i, Isa::LoadFp16(x + i * kHalf));
    Store(y + size - kLanes, Isa::LoadFp16(x + (size - kLanes) * kHalf));
  }

 private:
  static constexpr size_t kLanes = Isa::kLanes;

  // Moves on at each step of a product. It may pass the end of the weights, which does no harm.
  struct Prefetch {
    const std::byte* address;
    size_t bytes_per_step;

    // A whole tile shares the fetching with the others. A short one may be alone.
    template <size_t kCount>
    TARE_INLINE void Step() {
      constexpr size_t kLines = kCount == kRows ? 1 : DivideRoundingUp(kBandLanes * sizeof(float), kLineBytes);
      TARE_UNROLL
      for (size_t i = 0; i < kLines; ++i) __builtin_prefetch(address + i * kLineBytes, /*write=*/0, /*locality=*/2);
      address += bytes_per_step;
    }
  };
  struct NoPrefetch {
    template <size_t>
    TARE_INLINE void Step() {}
  };

  template <FloatType kType>
  static void WriteOutput(const DenseArgs& args, const float* sums) {
    constexpr size_t kElement = ElementBytes(kType);
    const Floats min = Isa::Splat(args.min), max = Isa::Splat(args.max);
    std::byte whole_row[kBandLanes * kElement];
    for (size_t row = 0; row < args.rows; ++row, sums += kBandLanes) {
      std::byte* output = args.output + row * args.output_step * kElement;
      std::byte* to = args.columns == kBandLanes ? output : whole_row;
      TARE_UNROLL
      for (size_t at = 0; at < kBandLanes; at += kLanes) {
        const Floats y = Min(max, Max(min, Load<Floats>(sums + at) + Load<Floats>(args.panel + at * sizeof(float))));
        kType == FloatType::kFp16 ? Isa::StoreFp16(to + at * kElement, y) : Store(to + at * kElement, y);
      }
      if (to != output) std::memcpy(output, to, args.columns * kElement);
    }
  }

  template <size_t kCount, size_t kWidth>
  [[gnu::noinline]] static void AddRows(const MatrixView left, size_t depth, const float* right, const Floats* rescales,
                                        float* sums, auto prefetch) {
    Floats totals[kCount][kWidth];
    TARE_UNROLL
    for (size_t row = 0; row < kCount; ++row) {
      TARE_UNROLL
      for (size_t v = 0; v < kWidth; ++v) {
        totals[row][v] =
            rescales != nullptr ? Load<Floats>(sums + (row * kWidth + v) * kLanes) * rescales[v] : Floats{};
      }
    }
    const auto load = [&](size_t i, size_t v) TARE_INLINE_LAMBDA {
      if (v == 0) prefetch.template Step<kCount>();
      return Load<Floats>(right + (i * kWidth + v) * kLanes);
    };
    const size_t done = AddProductByLanes<Isa>(left, depth, load, totals);
    const float* column = left.At(0, done);
    right += done * kWidth * kLanes;
    for (size_t i = done; i < depth; ++i, column += left.column_step, right += kWidth * kLanes) {
      prefetch.template Step<kCount>();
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
