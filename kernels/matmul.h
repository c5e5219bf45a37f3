// Multiplies quantized rows by packed panels.
//
// Output channels lie across the lanes, so nothing is ever summed across a register. A tile of rows meets one block of
// a panel at a time: the block's products are summed exactly in registers, then added to the tile's totals.
//
// An instruction set supplies the innermost step as a `Dot`, which derives from its vectors (see Lanes) and adds:
//   ActivationLayout kActivations
//   Ints Step(Ints sums, const std::byte* block, size_t step, Ints operand)
//       Adds the products of one operand, which is four 8-bit weights a lane, with their activations in a row's block.
//       For ActivationCode::kUint16 it is two 16-bit weights a lane.
//   Ints Widen(Ints sums)
//       Turns what a block's steps have left into one 32-bit sum a lane.
// A matrix instruction does not fit that shape, and may take over the path for many rows with:
//   void Rearrange(Ints& even_operand, Ints& odd_operand)
//   void SumBlock<kRows>(const std::byte* blocks, const Ints (&operands)[steps][vectors], Ints (&sums)[kRows][vectors])
#pragma once

#include <type_traits>

#include "kernels/kernels.h"
#include "kernels/vector.h"

namespace tare::kernels {
namespace {

template <class Dot, WeightFormat kFormat>
class Matmul {
 public:
  static void Run(const MatmulArgs& args) {
    const size_t panel_bytes = args.shape.panel_bytes();
    for (size_t panel = args.first_panel; panel < args.first_panel + args.panels; ++panel) {
      const std::byte* packed = args.packed + panel * panel_bytes;
      Totals totals[kMaxMatmulRows];
      if (args.rows <= kTileRows) {
        WithRows(args.rows, [&](auto rows) { SumFewRows<rows()>(args, packed, totals); });
      } else {
        SumManyRows(args, packed, totals);
      }
      WriteOutput(args, packed, panel * kPanelChannels, totals);
    }
  }

 private:
  using Floats = typename Dot::Floats;
  using Ints = typename Dot::Ints;

  static constexpr size_t kTileRows = Dot::kActivations.tile_rows;
  static constexpr size_t kVectors = kPanelChannels / Dot::kLanes;
  static constexpr size_t kRowBlockBytes = BlockBytes(Dot::kActivations.code);
  static constexpr size_t kSteps = kRowBlockBytes / 4;
  static constexpr bool kHasMatrixInstruction = requires(Ints operand) { Dot::Rearrange(operand, operand); };
  static_assert(kMaxMatmulRows % kTileRows == 0);

  // One row's running result for a panel.
  using Total = std::conditional_t<HasGroups(kFormat), Floats, Ints>;
  using Totals = Total[kVectors];

  // Walks a panel block by block, and decodes the block it is at.
  class PackedBlock {
   public:
    PackedBlock(const WeightShape& shape, const std::byte* panel)
        : next_(panel + HeaderBytes(kFormat)), group_blocks_(shape.group_size / kBlockDepth) {}

    TARE_INLINE void Advance() {
      if constexpr (HasGroups(kFormat)) {
        if (left_in_group_ == 0) {
          scales_ = next_;
          next_ += kGroupScaleBytes;
          left_in_group_ = group_blocks_;
        }
        --left_in_group_;
      }
      next_ += BlockBytes(kFormat);
    }

    TARE_INLINE Ints Operand(size_t step, size_t v) const {
      constexpr size_t kStepsPerLine = kSteps * kLineBytes / BlockBytes(kFormat);
      const std::byte* at = next_ - BlockBytes(kFormat) + step / kStepsPerLine * kLineBytes + v * Dot::kBytes;
      const auto line = Load<typename Dot::Ushorts>(at);
      if constexpr (WeightBits(kFormat) == 4) {
        return As<Ints>((As<typename Dot::Chars>(step % 2 == 0 ? line : line >> 4) & 15) - 8);
      } else if constexpr (kStepsPerLine == 2) {
        return As<Ints>(As<typename Dot::Shorts>(step % 2 == 0 ? line << 8 : line) >> 8);
      } else {
        return As<Ints>(line);
      }
    }

    TARE_INLINE Floats Scale(size_t v) const { return Dot::LoadBf16(scales_ + v * Dot::kLanes * sizeof(uint16_t)); }
    const std::byte* next() const { return next_; }

   private:
    const std::byte* next_;
    const std::byte* scales_ = nullptr;
    size_t group_blocks_;
    size_t left_in_group_ = 0;
  };

  struct DecodedBlock {
    Ints operands[kSteps][kVectors];
    Floats scales[kVectors];

    TARE_INLINE Ints Operand(size_t step, size_t v) const { return operands[step][v]; }
    TARE_INLINE Floats Scale(size_t v) const { return scales[v]; }
  };

  // The most a block takes in a panel, with its group's scales.
  static constexpr size_t kPackedBlockBytes = BlockBytes(kFormat) + (HasGroups(kFormat) ? kGroupScaleBytes : 0);
  // Far enough to cover memory's latency, and to cross a page's end, where the hardware's prefetcher stops.
  static constexpr size_t kPrefetchBytes = 2048;
  // Half of a small L1 cache. The totals and the passing activations need the rest.
  static constexpr size_t kChunkBlocks = 16384 / sizeof(DecodedBlock::operands);

  // Calls `call` with the height of a tile as a constant.
  template <size_t kRows = kTileRows, class Call>
  TARE_INLINE static void WithRows(size_t rows, Call call) {
    if (rows == kRows) {
      call(std::integral_constant<size_t, kRows>());
    } else if constexpr (kRows > 1) {
      WithRows<kRows - 1>(rows, call);
    }
  }

  template <size_t kRows, class Block>
  TARE_INLINE static void AddBlock(const std::byte* activations, const Block& block, Totals* totals) {
    Ints sums[kRows][kVectors] = {};
    if constexpr (kHasMatrixInstruction && std::is_same_v<Block, DecodedBlock>) {
      Dot::template SumBlock<kRows>(activations, block.operands, sums);
    } else {
      TARE_UNROLL
      for (size_t step = 0; step < kSteps; ++step) {
        Ints operands[kVectors];
        TARE_UNROLL
        for (size_t v = 0; v < kVectors; ++v) operands[v] = block.Operand(step, v);
        TARE_UNROLL
        for (size_t i = 0; i < kRows * kVectors; ++i) {
          const size_t row = i / kVectors, v = i % kVectors;
          sums[row][v] = Dot::Step(sums[row][v], activations + row * kRowBlockBytes, step, operands[v]);
        }
      }
    }
    TARE_UNROLL
    for (size_t v = 0; v < kVectors; ++v) {
      if constexpr (HasGroups(kFormat)) {
        const Floats scale = block.Scale(v);
        TARE_UNROLL
        for (size_t row = 0; row < kRows; ++row) {
          totals[row][v] = Dot::MulAdd(Dot::ToFloats(Dot::Widen(sums[row][v])), scale, totals[row][v]);
        }
      } else {
        TARE_UNROLL
        for (size_t row = 0; row < kRows; ++row) totals[row][v] += Dot::Widen(sums[row][v]);
      }
    }
  }

  // One tile uses each weight once, so memory is the limit: weights are decoded in registers as they stream past.
  template <size_t kRows>
  [[gnu::noinline]] static void SumFewRows(const MatmulArgs& args, const std::byte* panel, Totals* totals) {
    std::memset(totals, 0, kRows * sizeof(Totals));
    PackedBlock block(args.shape, panel);
    const std::byte* activations = args.tiles;
    for (size_t left = args.shape.blocks(); left > 0; --left, activations += kRows * kRowBlockBytes) {
      TARE_UNROLL
      for (size_t at = 0; at < kPackedBlockBytes; at += kLineBytes) {
        __builtin_prefetch(block.next() + kPrefetchBytes + at);
      }
      block.Advance();
      AddBlock<kRows>(activations, block, totals);
    }
  }

  // Arithmetic is the limit: a chunk of the panel is decoded once, into the L1 cache, and every tile passes over it.
  // Each total sees the same operations in the same order as in SumFewRows, so the two agree to the bit.
  static void SumManyRows(const MatmulArgs& args, const std::byte* panel, Totals* totals) {
    std::memset(totals, 0, args.rows * sizeof(Totals));
    const size_t blocks = args.shape.blocks();
    const size_t tiles = DivideRoundingUp(args.rows, kTileRows);
    PackedBlock packed(args.shape, panel);
    DecodedBlock chunk[kChunkBlocks];
    for (size_t first = 0; first < blocks; first += kChunkBlocks) {
      const size_t count = Min(kChunkBlocks, blocks - first);
      Decode(packed, chunk, count);
      // The tiles share the fetching of the next chunk, which so arrives evenly during this one's arithmetic.
      Prefetcher prefetcher = {.at = packed.next(), .stride = DivideRoundingUp(kPackedBlockBytes, 4 * tiles)};
      for (size_t row = 0; row < args.rows; row += kTileRows) {
        WithRows(Min(kTileRows, args.rows - row), [&](auto rows) {
          const std::byte* activations = args.tiles + (row * blocks + first * rows()) * kRowBlockBytes;
          AddChunk<rows()>(activations, chunk, count, prefetcher, totals + row);
        });
        prefetcher.at += 4 * count * prefetcher.stride;
      }
    }
  }

  TARE_INLINE static void Decode(PackedBlock& packed, DecodedBlock* chunk, size_t count) {
    for (DecodedBlock* block = chunk; block < chunk + count; ++block) {
      packed.Advance();
      TARE_UNROLL
      for (size_t step = 0; step < kSteps; step += 2) {
        TARE_UNROLL
        for (size_t v = 0; v < kVectors; ++v) {
          Ints even = packed.Operand(step, v), odd = packed.Operand(step + 1, v);
          if constexpr (kHasMatrixInstruction) Dot::Rearrange(even, odd);
          block->operands[step][v] = even;
          block->operands[step + 1][v] = odd;
        }
      }
      if constexpr (HasGroups(kFormat)) {
        for (size_t v = 0; v < kVectors; ++v) block->scales[v] = packed.Scale(v);
      }
    }
  }

  struct Prefetcher {
    const std::byte* at;
    size_t stride;
  };

  template <size_t kRows>
  [[gnu::noinline]] static void AddChunk(const std::byte* activations, const DecodedBlock* chunk, size_t count,
                                         Prefetcher prefetcher, Totals* totals) {
    for (const DecodedBlock* block = chunk; block < chunk + count; ++block, activations += kRows * kRowBlockBytes) {
      TARE_UNROLL
      for (int i = 0; i < 4; ++i, prefetcher.at += prefetcher.stride) __builtin_prefetch(prefetcher.at, 0, 2);
      AddBlock<kRows>(activations, *block, totals);
      // The totals belong in memory. Without this, GCC keeps a second copy on the stack and stores to both.
      asm volatile("" ::: "memory");
    }
  }

  // Takes out the activations' zero point, then scales, adds the bias, clamps and stores.
  static void WriteOutput(const MatmulArgs& args, const std::byte* panel, size_t first_channel, const Totals* totals) {
    const size_t element_bytes = ElementBytes(args.output.type);
    const size_t stride = args.shape.channels * element_bytes;
    const size_t channels = Min(kPanelChannels, args.shape.channels - first_channel);
    const bool fp16 = args.output.type == FloatType::kFp16;
    const Floats min = Dot::Splat(args.output.min), max = Dot::Splat(args.output.max);
    std::byte* out = static_cast<std::byte*>(args.output.data) + first_channel * element_bytes;
    for (size_t row = 0, rows = args.rows; row < rows; ++row, out += stride) {
      const RowQuantization quantization = args.quantization[row];
      std::byte partial[kPanelChannels * sizeof(float)];
      std::byte* to = channels == kPanelChannels ? out : partial;
      TARE_UNROLL
      for (size_t v = 0; v < kVectors; ++v) {
        const std::byte* header = panel + v * Dot::kBytes;
        const auto sum = Load<Total>(header + offsetof(PanelHeader, sum));
        Floats y;
        if constexpr (HasGroups(kFormat)) {
          y = Dot::MulAdd(sum, Dot::Splat(static_cast<float>(-quantization.zero_point)), totals[row][v]);
        } else {
          y = Dot::ToFloats(totals[row][v] - sum * quantization.zero_point) *
              Load<Floats>(header + offsetof(PanelHeader, scale));
        }
        y = Dot::MulAdd(y, Dot::Splat(quantization.scale), Load<Floats>(header + offsetof(PanelHeader, bias)));
        y = Min(max, Max(min, y));
        if (fp16) {
          Dot::StoreFp16(to + v * Dot::kLanes * sizeof(uint16_t), y);
        } else {
          Store(to + v * Dot::kBytes, y);
        }
      }
      if (channels != kPanelChannels) std::memcpy(out, partial, channels * element_bytes);
    }
  }
};

}  // namespace
}  // namespace tare::kernels
