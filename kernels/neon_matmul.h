// Multiplies quantized rows by packed panels, on Arm.
//
// With 32 registers, a tile keeps its integer sums and its float totals in registers and decodes weights as they pass,
// so one path serves every count of rows. The vector pipes are the limit, and these spare them:
// - A byte holds nibbles of two channels, and is multiplied as it is. The low nibbles' sums are subtracted from that
//   once for each group, so a pair of operands takes one `and` to decode. The high ones' sums come out 16 times too
//   large, until the output is written.
// - Sums start at a value that is loaded, which holds the nibbles' offset and makes them floats (see kFloatZero).
//
// `Dot` is the instruction. One of its sums covers kRows rows by kOrder.channels channels, and it has:
//   void Multiply<kSteps>(const std::byte* codes, operand, Ints (&sums)[kBands][kWidth])
//       `operand(step, v, next_one)` gives a sum's weights, given those of sum v + 1.
//   Vector Row(const Vector* sums, size_t row, size_t v)    four channels of one row, out of a panel's sums
//   the loads that GroupScales asks for
#pragma once

#include "kernels/decode.h"
#include "kernels/kernels.h"
#include "kernels/neon.h"
#include "kernels/output.h"

namespace tare::kernels {
namespace {

template <class Dot, WeightFormat kFormat, Scaling kScaling>
class NeonMatmul {
  static constexpr FormatTraits kTraits = TraitsOf(kFormat);
  static constexpr bool kHasOffsetFactors = kTraits.has_factors() && kTraits.has_offsets;
  // A tile's activations for this depth stay in the L1 cache while the columns pass, as do a panel's weights while the
  // tiles pass.
  static constexpr size_t kChunkDepth = 1024;
  static constexpr size_t kTileBands = 6;  // A band is the rows of one sum.

 public:
  static constexpr size_t kPanelsTogether = 1;
  static constexpr ActivationLayout kActivations = [] {
    ActivationLayout layout = LayoutFor(kFormat, kScaling, ActivationCode::kPairedInt8, kTileBands * Dot::kRows);
    const bool stays_integer = kTraits.has_factors() || (kScaling == Scaling::kPerRow && !kTraits.has_groups());
    layout.field_copies = Neon::kLanes / Dot::kRows;
    if (kTraits.level_bits() < 8) layout.weight_offset = kTraits.half_range();
    // These codes are levels as they are. A signed high nibble, in its byte, is 128 short.
    if (kHasOffsetFactors) layout.weight_offset = Dot::kOrder.HasSignedHighNibbles(kFormat) ? -128 : 0;
    if (layout.weight_offset != 0) layout.compensation = Compensation::kStart;
    if (!stays_integer) layout.compensation = Compensation::kFloatStart;
    if (kScaling == Scaling::kPerRow && layout.compensation == Compensation::kStart) layout.part_depth = kChunkDepth;
    return layout;
  }();

  static void Run(const MatmulArgs& args) {
    for (size_t panel = args.first_panel; panel < args.first_panel + args.panels; ++panel) RunPanel(args, panel);
  }

  static void RunOneRow(const MatmulArgs& args) {
    MatmulArgs second_half = args;
    second_half.first_panel += FirstHalfPanels(args.shape);
    second_half.panels = Min(args.panels, args.shape.panels() - second_half.first_panel);
    Run(args);
    Run(second_half);
  }

 private:
  using Chars = Neon::Chars;
  using Floats = Neon::Floats;
  using Ints = Neon::Ints;

  static constexpr CodeOrder kOrder = Dot::kOrder;
  static constexpr size_t kTileRows = kActivations.tile_rows;
  static constexpr size_t kVectors = kPanelChannels / Neon::kLanes;
  static constexpr size_t kPanelSums = kPanelChannels / kOrder.channels;
  static constexpr bool kPerBlock = kScaling == Scaling::kPerBlock;
  static constexpr bool kHasFloatTotals = kPerBlock || kTraits.has_groups();
  static constexpr bool kMultipliesBytePairs = kOrder.HasSignedHighNibbles(kFormat);
  // kFloatZero has room for the sums of this many blocks, in which a byte of two nibbles weighs up to 136.
  static constexpr size_t kFloatSumBlocks = (1 << 22) / (136 * 128 * kBlockDepth);
  // Far enough to cover memory's latency, and to cross a page's end, where the hardware's prefetcher stops.
  static constexpr size_t kPrefetchBytes = 2048;
  static_assert(kMaxMatmulRows % kTileRows == 0);

  using Total = std::conditional_t<kHasFloatTotals, Floats, Ints>;
  using BandTotals = Total[kPanelSums];
  using Scales = GroupScales<Dot, kFormat>;

  // Whole groups of a panel, and what a tile is to fetch while it passes over them.
  struct Chunk {
    const std::byte* weights;
    size_t groups, group_blocks;  // A format without groups has one.
    bool is_first;
    const std::byte* prefetch;
    size_t prefetch_stride;  // For each block of each pass.
  };

  // How many sums wide a pass is. 24 registers hold sums and totals, and the rest operands.
  static constexpr size_t PassWidth(size_t bands) {
    return Min(kPanelSums, std::bit_floor((kHasFloatTotals ? 12 : 24) / bands));
  }

  static void RunPanel(const MatmulArgs& args, size_t panel) {
    const std::byte* const header = args.packed + panel * args.shape.panel_bytes();
    const size_t blocks = args.shape.blocks(), tiles = DivideRoundingUp(args.rows, kTileRows);
    const size_t group_blocks = (kTraits.has_groups() ? args.shape.group_size : kChunkDepth) / kBlockDepth;
    const size_t group_bytes = RecordsBytes(kFormat) + group_blocks * BlockBytes(kFormat);
    const size_t chunk_groups = Max<size_t>(kChunkDepth / kBlockDepth / group_blocks, 1);
    BandTotals totals[kMaxMatmulRows / Dot::kRows];
    const std::byte* weights = header + HeaderBytes(kFormat);
    for (size_t first = 0; first < blocks; first += chunk_groups * group_blocks) {
      const size_t count = Min(chunk_groups * group_blocks, blocks - first);
      Chunk chunk = {weights, DivideRoundingUp(count, group_blocks), Min(group_blocks, count), first == 0};
      weights += chunk_groups * group_bytes;
      // Several tiles share the fetching of the next chunk. One alone fetches a little ahead of itself.
      const size_t block_share = DivideRoundingUp(group_bytes, group_blocks * tiles);
      const std::byte* ahead = chunk.weights + (tiles == 1 ? kPrefetchBytes : chunk.groups * group_bytes);
      for (size_t top = 0; top < args.rows; top += kTileRows, ahead += count * block_share) {
        const size_t height = Min(kTileRows, args.rows - top);
        const std::byte* activations =
            args.tiles + (top * blocks + first * kActivations.PaddedRows(height)) * kActivations.block_bytes();
        WithCount<kTileBands>(DivideRoundingUp(height, Dot::kRows), [&](auto bands) {
          constexpr size_t kPasses = kPanelSums / PassWidth(bands());
          chunk.prefetch_stride = DivideRoundingUp(block_share, kPasses);
          for (size_t pass = 0; pass < kPasses; ++pass) {
            chunk.prefetch = ahead + pass * count * chunk.prefetch_stride;
            AddChunk<bands()>(activations, chunk, pass * PassWidth(bands()), totals + top / Dot::kRows);
          }
        });
        if (first + count == blocks) WriteOutput(args, panel, header, top, height, totals + top / Dot::kRows);
      }
    }
  }

  // One pass of a tile over a chunk, block by block.
  template <size_t kBands>
  class Pass {
   public:
    static constexpr size_t kWidth = PassWidth(kBands);
    using Sums = Ints[kBands][kWidth];
    using Totals = Total[kBands][kWidth];

    TARE_INLINE Pass(const std::byte* activations, const Chunk& chunk, size_t first_sum)
        : activations_(activations),
          weights_(chunk.weights),
          prefetch_(chunk.prefetch),
          prefetch_stride_(chunk.prefetch_stride),
          first_channel_(first_sum * kOrder.channels) {}

    TARE_INLINE void AddGroup(size_t blocks, Totals& totals) {
      const Scales scales = {weights_};
      weights_ += RecordsBytes(kFormat);
      if constexpr (kTraits.has_factors()) {
        AddSuperblock(scales, totals);
      } else if constexpr (kPerBlock) {
        for (size_t block = 0; block < blocks; ++block) AddScaledBlock(scales, totals);
      } else {
        AddWholeGroup(scales, blocks, totals);
      }
    }

    template <class Body>
    TARE_INLINE static void ForEachSum(Body body) {
      TARE_UNROLL
      for (size_t v = 0; v < kWidth; ++v) {
        TARE_UNROLL
        for (size_t band = 0; band < kBands; ++band) body(band, v);
      }
    }

   private:
    static constexpr size_t kRows = kActivations.PaddedRows(kBands * Dot::kRows);
    static constexpr size_t kRunBytes = kRows * kActivations.block_bytes();
    static constexpr size_t kParts = kActivations.block_parts();

    TARE_INLINE void AddWholeGroup(Scales scales, size_t blocks, Totals& totals) {
      Sums sums;
      Start(0, sums);
      size_t left = blocks;
      do {
        Multiply(0, sums);
        Advance();
      } while (--left != 0);
      if constexpr (!kHasFloatTotals) {
        ForEachSum([&](size_t band, size_t v) TARE_INLINE_LAMBDA { totals[band][v] += IntegerSum(sums[band], v); });
      } else if (__builtin_expect(blocks <= kFloatSumBlocks, true)) {
        const Ints zero = LoadFloatZero();
        AddScaled(scales, totals,
                  [&](size_t band, size_t v) TARE_INLINE_LAMBDA { return FloatSum(sums[band], v, zero); });
      } else {
        AddScaled(scales, totals,
                  [&](size_t band, size_t v) TARE_INLINE_LAMBDA { return Neon::ToFloats(IntegerSum(sums[band], v)); });
      }
    }

    TARE_INLINE void AddScaledBlock(Scales scales, Totals& totals) {
      Sums sums;
      Start(0, sums);
      Multiply(0, sums);
      const Ints zero = LoadFloatZero();
      AddScaled(scales, totals, [&](size_t band, size_t v) TARE_INLINE_LAMBDA {
        return FloatSum(sums[band], v, zero) * As<Floats>(Field(activations_, kActivations.scale_field(), band));
      });
      if constexpr (kTraits.has_offsets) {
        ForEachSum([&](size_t band, size_t v) TARE_INLINE_LAMBDA {
          totals[band][v] =
              Neon::MulAdd(PartSum(activations_, 0, band), scales.Offset(0, Channel(v)) * Excess(v), totals[band][v]);
        });
      }
      Advance();
    }

    TARE_INLINE void AddSuperblock(Scales scales, Totals& totals) {
      const std::byte* const first_run = activations_;
      Sums whole = {};
      TARE_KEEP_LOOP
      for (size_t block = 0; block < kSuperblockDepth / kBlockDepth; ++block, Advance()) {
        TARE_UNROLL
        for (size_t part = 0; part < kParts; ++part) {
          Sums sums;
          Start(part, sums);
          Multiply(part, sums);
          ForEachSum([&](size_t band, size_t v) TARE_INLINE_LAMBDA {
            whole[band][v] += IntegerSum(sums[band], v) * scales.Factor(block * kParts + part, Channel(v));
          });
        }
      }
      AddScaled(scales, totals, [&](size_t band, size_t v) TARE_INLINE_LAMBDA {
        return Neon::ToFloats(whole[band][v]) * As<Floats>(Field(first_run, kActivations.scale_field(), band));
      });
      if constexpr (kHasOffsetFactors) AddPartOffsets(scales, first_run, totals);
    }

    TARE_INLINE void Start(size_t part, Sums& sums) const {
      ForEachSum([&](size_t band, size_t v) TARE_INLINE_LAMBDA {
        const bool has_start = kActivations.compensation != Compensation::kNone && (!kHasOffsetFactors || v % 2 != 0);
        const std::byte* field = activations_ + kActivations.FieldOffset(kRows, part, band * Dot::kRows);
        sums[band][v] = has_start ? LoadHere<Ints>(field) : Ints{};
      });
    }

    TARE_INLINE void Multiply(size_t part, Sums& sums) const {
      constexpr size_t kSteps = kOrder.steps() / kParts;
      const auto operand = [&](size_t step, size_t v, Chars next_one) TARE_INLINE_LAMBDA {
        return kMultipliesBytePairs && v % 2 == 0 ? LowNibblesHere(next_one) : LoadOperand(part * kSteps + step, v);
      };
      Dot::template Multiply<kSteps>(activations_ + part * kSteps * kOrder.depth * kRows, operand, sums);
    }

    TARE_INLINE Chars LoadOperand(size_t step, size_t v) const {
      const size_t operand = kOrder.Operand(v * kOrder.channels, step);
      const auto plane = [&](size_t bits) { return first_channel_ * kBlockDepth * bits / 8; };
      const std::byte* low = weights_ + plane(kTraits.low_bits());
      const std::byte* high = weights_ + kTraits.low_bits() * kLineBytes + plane(kTraits.high_bits());
      if constexpr (kMultipliesBytePairs || kTraits.bits == 8)
        return LoadHere<Chars>(low + operand * kTraits.bits / 8 * sizeof(Chars));
      const Chars codes = LoadCodes<Neon, kFormat, sizeof(Chars)>(low, high, operand);
      return kTraits.levels != nullptr ? Neon::LookUp(kTraits.levels, codes) : codes;
    }

    TARE_INLINE void Advance() {
      // A whole tile is seldom alone, and one line is then enough.
      constexpr size_t kShare = kBands == kTileBands ? 1 : kWidth * BlockBytes(kFormat) / kPanelSums;
      TARE_UNROLL
      for (size_t at = 0; at < kShare; at += kLineBytes)
        __builtin_prefetch(prefetch_ + at, /*write=*/0, /*locality=*/2);
      prefetch_ += prefetch_stride_;
      activations_ += kRunBytes;
      weights_ += BlockBytes(kFormat);
    }

    // A sum of whole bytes holds that of their low nibbles, with its start.
    TARE_INLINE static Ints IntegerSum(const Ints* sums, size_t v) {
      if (kMultipliesBytePairs && v % 2 == 1) return sums[v] - sums[v - 1];
      return kActivations.compensation == Compensation::kFloatStart ? sums[v] - kFloatZero : sums[v];
    }
    TARE_INLINE static Floats FloatSum(const Ints* sums, size_t v, Ints zero) {
      return As<Floats>(sums[v]) - As<Floats>(kMultipliesBytePairs && v % 2 == 1 ? sums[v - 1] : zero);
    }
    // No register is left to keep it in.
    TARE_INLINE static Ints LoadFloatZero() {
      static constexpr int32_t kZeros[] = {kFloatZero, kFloatZero, kFloatZero, kFloatZero};
      return LoadHere<Ints>(kZeros);
    }

    TARE_INLINE void AddScaled(Scales scales, Totals& totals, auto sum) const {
      ForEachSum([&](size_t band, size_t v) TARE_INLINE_LAMBDA {
        if constexpr (kTraits.has_groups()) {
          totals[band][v] = Neon::MulAdd(sum(band, v), scales.Scale(Channel(v)), totals[band][v]);
        } else {
          totals[band][v] += sum(band, v);
        }
      });
    }

    TARE_INLINE void AddPartOffsets(Scales scales, const std::byte* first_run, Totals& totals) const {
      constexpr size_t kSuperblockParts = kTraits.factors();
      Totals offsets = {};
      TARE_KEEP_LOOP
      for (size_t part = 0; part < kSuperblockParts; ++part) {
        ForEachSum([&](size_t band, size_t v) TARE_INLINE_LAMBDA {
          offsets[band][v] =
              Neon::MulAdd(PartSum(first_run, part, band), scales.OffsetFactor(part, Channel(v)), offsets[band][v]);
        });
      }
      ForEachSum([&](size_t band, size_t v) TARE_INLINE_LAMBDA {
        totals[band][v] = Neon::MulAdd(offsets[band][v], scales.OffsetScale(Channel(v)) * Excess(v), totals[band][v]);
      });
    }

    // How many times too large a sum's totals are.
    TARE_INLINE static float Excess(size_t v) { return kMultipliesBytePairs && v % 2 == 1 ? 16 : 1; }

    TARE_INLINE static Floats PartSum(const std::byte* first_run, size_t part, size_t band) {
      return As<Floats>(
          Field(first_run + part / kParts * kRunBytes, kActivations.first_sum_field() + part % kParts, band));
    }
    TARE_INLINE static Ints Field(const std::byte* run, size_t field, size_t band) {
      return Load<Ints>(run + kActivations.FieldOffset(kRows, field, band * Dot::kRows));
    }

    TARE_INLINE size_t Channel(size_t v) const { return first_channel_ + v * kOrder.channels; }

    const std::byte* activations_;
    const std::byte* weights_;
    const std::byte* prefetch_;
    const size_t prefetch_stride_;
    const size_t first_channel_;
  };

  template <size_t kBands>
  [[gnu::noinline]] static void AddChunk(const std::byte* activations, const Chunk& chunk, size_t first_sum,
                                         BandTotals* stored) {
    Pass<kBands> pass(activations, chunk, first_sum);
    typename Pass<kBands>::Totals totals = {};
    const size_t group_blocks = chunk.group_blocks;
    size_t left = kTraits.has_groups() ? chunk.groups : 1;
    if (kTraits.has_groups() && !kPerBlock && group_blocks == 1) {
      for (; left != 0; --left) pass.AddGroup(1, totals);  // A loop of its own lets the groups overlap.
    }
    for (; left != 0; --left) pass.AddGroup(group_blocks, totals);
    if (!chunk.is_first)
      pass.ForEachSum([&](size_t band, size_t v)
                          TARE_INLINE_LAMBDA { totals[band][v] += stored[band][first_sum + v]; });
    pass.ForEachSum([&](size_t band, size_t v) TARE_INLINE_LAMBDA { stored[band][first_sum + v] = totals[band][v]; });
  }

  static void WriteOutput(const MatmulArgs& args, size_t panel, const std::byte* header, size_t top, size_t rows,
                          const BandTotals* totals) {
    PanelOutput<Neon, kFormat> output(args, panel, header);
    Ints shifts[kVectors] = {};  // By 4 for the channels that have high nibbles.
    Floats units[kVectors], scaled_sums[kVectors];
    TARE_UNROLL
    for (size_t v = 0; v < kVectors; ++v) {
      if (kMultipliesBytePairs)
        shifts[v] = (Ints{0, 1, 2, 3} + static_cast<int32_t>(4 * v)) / int32_t{kOrder.channels} % 2 * 4;
      units[v] = 1 / Neon::ToFloats(1 << shifts[v]);
      scaled_sums[v] = Load<Floats>(header + offsetof(PanelHeader, scaled_sum) + v * Neon::kBytes);
    }
    output.Write(top, rows, [&](size_t row, size_t v, RowQuantization quantization) TARE_INLINE_LAMBDA {
      const Total total = Dot::Row(totals[row / Dot::kRows], row % Dot::kRows, v);
      if constexpr (kPerBlock) {
        return total * units[v];
      } else if constexpr (kHasFloatTotals) {
        return Neon::MulAdd(total, units[v], scaled_sums[v] * static_cast<float>(-quantization.zero_point));
      } else {
        return Neon::ToFloats((total >> shifts[v]) - As<Ints>(scaled_sums[v]) * quantization.zero_point);
      }
    });
  }
};

}  // namespace
}  // namespace tare::kernels
