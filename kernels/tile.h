// Adds one span's products to the totals of a tile: kRows rows by kWidth vectors of channels.
//
// Output channels lie across the lanes, so nothing is ever summed across a register. An instruction set supplies the
// innermost step as a `Dot`, which derives from its vectors (see Lanes) and adds:
//   ActivationLayout kActivations
//   void Step(Ints* sums, const std::byte* block, size_t step, const Ints* operands)
//       For one row, across a panel: adds the products of the step's weights, four 8-bit ones a lane, with their
//       activations in the row's block. For 16-bit activations it is two 16-bit weights a lane.
//   Ints Widen(Ints sums)
//       Only if Step keeps two 16-bit sums a lane, which hold one part of a block: adds them.
//   Ints AddTimes(Ints whole, Ints sums, Ints factors), Ints AsFactor(Ints numbers)
//       For formats with factors: whole + sums * factors, with those in the form that AsFactor gives.
#pragma once

#include <type_traits>

#include "kernels/layout.h"
#include "kernels/vector.h"

namespace tare::kernels {
namespace {

// One row's running result for a vector of channels. It stays an integer if no scale changes along the row.
template <class Dot, WeightFormat kFormat>
using TotalOf = std::conditional_t<HasGroups(kFormat) || Dot::kActivations.scale_depth != 0, typename Dot::Floats,
                                   typename Dot::Ints>;

// The activations of kRows rows, from some block on. Rows past those of a whole tile lie in a second one.
template <class Dot, size_t kRows>
struct RowRuns {
  static constexpr ActivationLayout kLayout = Dot::kActivations;
  static_assert(kRows <= 2 * kLayout.tile_rows);

  const std::byte* tiles[2];

  TARE_INLINE RowRuns From(size_t block) const { return {{Run(block, 0), Run(block, kRows - 1)}}; }

  TARE_INLINE const std::byte* Codes(size_t row) const {
    return Run(0, row) + row % kLayout.tile_rows * BlockBytes(kLayout.code);
  }
  template <class Number>
  TARE_INLINE Number Field(size_t field, size_t row) const {
    return Load<Number>(Run(0, row) + kLayout.FieldOffset(Height(row), field, row % kLayout.tile_rows));
  }
  TARE_INLINE typename Dot::Floats Broadcast(size_t field, size_t row) const {
    return Dot::Splat(Field<float>(field, row));
  }

 private:
  TARE_INLINE static size_t Height(size_t row) {
    return row < kLayout.tile_rows ? Min<size_t>(kRows, kLayout.tile_rows) : kRows - kLayout.tile_rows;
  }
  TARE_INLINE const std::byte* Run(size_t block, size_t row) const {
    return tiles[row / kLayout.tile_rows] + block * Height(row) * kLayout.block_bytes();
  }
};

template <class Dot, WeightFormat kFormat, size_t kRows, size_t kWidth>
class Tile {
 public:
  using Totals = TotalOf<Dot, kFormat>[kWidth];  // Of a row.
  using Runs = RowRuns<Dot, kRows>;

  // `prefetch(step, steps)` is called for each step of each block.
  TARE_INLINE static void AddSpan(Runs runs, const auto& span, size_t blocks, auto& prefetch, Totals* totals) {
    if constexpr (kTraits.has_factors()) {
      AddSuperblock(runs, span, prefetch, totals);
    } else if constexpr (kActivations.scale_depth != 0) {
      AddScaledBlock(runs, span, prefetch, totals);
    } else if constexpr (kTraits.has_groups()) {
      AddGroup(runs, span, blocks, prefetch, totals);
    } else {
      AddBlocks(runs, span, blocks, prefetch, totals);
    }
    LeaveInMemory(totals);
  }

  // Calls `add(totals)`, on a copy in registers if there are enough.
  TARE_INLINE static void WithTotals(Totals* totals, auto add) {
    if constexpr (kIsLarge || (kTraits.has_factors() && kRows * kWidth > 8)) {
      LeaveInMemory(totals);
      add(totals);
    } else {
      Totals held[kRows];
      ForEach([&](size_t row, size_t v) TARE_INLINE_LAMBDA { held[row][v] = totals[row][v]; });
      add(held);
      ForEach([&](size_t row, size_t v) TARE_INLINE_LAMBDA { totals[row][v] = held[row][v]; });
    }
  }

 private:
  using Floats = typename Dot::Floats;
  using Ints = typename Dot::Ints;
  using Sums = Ints[kRows][kWidth];

  static constexpr FormatTraits kTraits = TraitsOf(kFormat);
  static constexpr ActivationLayout kActivations = Dot::kActivations;
  static constexpr size_t kPanelVectors = kPanelChannels / Dot::kLanes;
  static constexpr size_t kParts = kActivations.block_parts();
  static constexpr size_t kPartSteps = BlockBytes(kActivations.code) / sizeof(int32_t) / kParts;
  static constexpr size_t kSuperblockParts = kTraits.factors();
  static constexpr bool kHasNarrowSums = requires(Ints sums) { Dot::Widen(sums); };
  // Each block's sums begin anew if they are narrow, or too few to hide the latency of one long chain.
  static constexpr bool kSumsEachBlock = kHasNarrowSums || kRows * kWidth < 12;
  static constexpr bool kIsLarge = kRows * kWidth > (Dot::kRegisters >= 32 ? 12 : 8);

  TARE_INLINE static void ForEach(auto body) {
    TARE_UNROLL
    for (size_t v = 0; v < kWidth; ++v) {
      TARE_UNROLL
      for (size_t row = 0; row < kRows; ++row) body(row, v);
    }
  }

  // A large tile leaves no registers for a second array. Unless told so, GCC juggles a copy of it.
  TARE_INLINE static void LeaveInMemory(const void* array) {
    if constexpr (kIsLarge) asm volatile("" : : "r"(array) : "memory");
  }

  // GCC would clear the whole array with `rep stos`, which is slow to start.
  TARE_INLINE static void Clear(Sums& sums) {
    ForEach([&](size_t row, size_t v) TARE_INLINE_LAMBDA { sums[row][v] = Ints{}; });
  }

  TARE_INLINE static Ints Widen(Ints sums) {
    if constexpr (kHasNarrowSums) return Dot::Widen(sums);
    return sums;
  }

  TARE_INLINE static void Multiply(Runs runs, const auto& span, size_t block, size_t part, auto& prefetch, Sums& sums) {
    TARE_UNROLL
    for (size_t step = part * kPartSteps; step < (part + 1) * kPartSteps; ++step) {
      prefetch(step, kParts * kPartSteps);
      Ints operands[kWidth];
      TARE_UNROLL
      for (size_t v = 0; v < kWidth; ++v) operands[v] = span.Operand(block, step, v);
      TARE_UNROLL
      for (size_t row = 0; row < kRows; ++row) {
        TARE_UNROLL
        for (size_t v = 0; v < kWidth; v += kPanelVectors)
          Dot::Step(sums[row] + v, runs.From(block).Codes(row), step, operands + v);
      }
    }
  }

  TARE_INLINE static void SumPart(Runs runs, const auto& span, size_t block, size_t part, auto& prefetch, Sums& sums) {
    constexpr bool kHasStarts =
        kActivations.compensation == Compensation::kStart || kActivations.compensation == Compensation::kHalfStarts;
    ForEach([&](size_t row, size_t v) TARE_INLINE_LAMBDA {
      sums[row][v] = kHasStarts ? Ints{} + runs.From(block).template Field<int32_t>(part, row) : Ints{};
    });
    Multiply(runs, span, block, part, prefetch, sums);
  }

  TARE_INLINE static void AddBlocks(Runs runs, const auto& span, size_t blocks, auto& prefetch, Ints (*whole)[kWidth]) {
    Sums sums = {};
    if constexpr (kSumsEachBlock) LeaveInMemory(whole);
    for (size_t block = 0; block < blocks; ++block) {
      if constexpr (kSumsEachBlock) {
        SumPart(runs, span, block, 0, prefetch, sums);
        ForEach([&](size_t row, size_t v) TARE_INLINE_LAMBDA { whole[row][v] += Widen(sums[row][v]); });
        LeaveInMemory(whole);
      } else {
        Multiply(runs, span, block, 0, prefetch, sums);
      }
    }
    if constexpr (!kSumsEachBlock)
      ForEach([&](size_t row, size_t v) TARE_INLINE_LAMBDA { whole[row][v] += sums[row][v]; });
  }

  // The last block's sums stay in registers, where those of the blocks before it join them.
  TARE_INLINE static void AddGroup(Runs runs, const auto& span, size_t blocks, auto& prefetch, Totals* totals) {
    Sums earlier, sums;
    Clear(earlier);
    if (blocks > 1) AddBlocks(runs, span, kSumsEachBlock ? blocks - 1 : blocks, prefetch, earlier);
    const bool has_last = kSumsEachBlock || blocks == 1;
    if (has_last) SumPart(runs, span, blocks - 1, 0, prefetch, sums);
    AddScaled(span, totals, [&](size_t row, size_t v) TARE_INLINE_LAMBDA {
      return Dot::ToFloats((blocks > 1 ? earlier[row][v] : Ints{}) + (has_last ? Widen(sums[row][v]) : Ints{}));
    });
  }

  TARE_INLINE static void AddScaledBlock(Runs run, const auto& span, auto& prefetch, Totals* totals) {
    Sums sums;
    SumPart(run, span, 0, 0, prefetch, sums);
    AddScaled(span, totals, [&](size_t row, size_t v) TARE_INLINE_LAMBDA {
      const Floats sum = Dot::ToFloats(Widen(sums[row][v])), scale = run.Broadcast(kActivations.scale_field(), row);
      return kActivations.compensation == Compensation::kCorrection ? Dot::MulAdd(sum, scale, run.Broadcast(0, row))
                                                                    : sum * scale;
    });
    if constexpr (kTraits.has_offsets) AddOffsets(run, span, 0, totals);
  }

  TARE_INLINE static void AddSuperblock(Runs runs, const auto& span, auto& prefetch, Totals* totals) {
    Sums whole;
    Clear(whole);
    LeaveInMemory(whole);
    TARE_KEEP_LOOP
    for (size_t block = 0; block < kSuperblockDepth / kBlockDepth; ++block) {
      TARE_UNROLL
      for (size_t part = 0; part < kParts; ++part) {
        Sums sums;
        SumPart(runs, span, block, part, prefetch, sums);
        ForEach([&](size_t row, size_t v) TARE_INLINE_LAMBDA {
          whole[row][v] = Dot::AddTimes(whole[row][v], sums[row][v], span.Factor(block * kParts + part, v));
        });
        LeaveInMemory(whole);
      }
    }
    Floats results[kRows][kWidth];
    ForEach([&](size_t row, size_t v) TARE_INLINE_LAMBDA {
      const Floats sum = Dot::ToFloats(whole[row][v]) * runs.Broadcast(kActivations.scale_field(), row);
      results[row][v] = Dot::MulAdd(sum, span.Scale(v), totals[row][v]);
    });
    if constexpr (kTraits.has_offsets) {
      TARE_KEEP_LOOP
      for (size_t part = 0; part < kSuperblockParts; ++part) AddOffsets(runs, span, part, results);
    }
    ForEach([&](size_t row, size_t v) TARE_INLINE_LAMBDA { totals[row][v] = results[row][v]; });
  }

  TARE_INLINE static void AddScaled(const auto& span, Totals* totals, auto sum) {
    TARE_UNROLL
    for (size_t v = 0; v < kWidth; ++v) {
      const Floats scale = kTraits.has_groups() ? span.Scale(v) : Floats{};
      TARE_UNROLL
      for (size_t row = 0; row < kRows; ++row)
        totals[row][v] =
            kTraits.has_groups() ? Dot::MulAdd(sum(row, v), scale, totals[row][v]) : totals[row][v] + sum(row, v);
    }
  }

  TARE_INLINE static void AddOffsets(Runs runs, const auto& span, size_t part, Totals* totals) {
    const Runs run = runs.From(part / kParts);
    TARE_UNROLL
    for (size_t v = 0; v < kWidth; ++v) {
      const Floats offset = span.Offset(part, v);
      TARE_UNROLL
      for (size_t row = 0; row < kRows; ++row) {
        const Floats sum = run.Broadcast(kActivations.first_sum_field() + part % kParts, row);
        totals[row][v] = Dot::MulAdd(sum, offset, totals[row][v]);
      }
    }
  }
};

}  // namespace
}  // namespace tare::kernels
