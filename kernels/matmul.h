// Multiplies quantized rows by packed panels.
//
// Output channels lie across the lanes, so nothing is ever summed across a register. A tile of rows meets one block of
// a panel at a time: the block's products are summed exactly in registers, then added to the tile's totals.
//
// An instruction set supplies the innermost step as a `Dot`, which derives from its vectors (see Lanes) and adds:
//   ActivationLayout kActivations
//   void Step(Ints* sums, const std::byte* block, size_t step, const Ints* operands)
//       For one row, across the panel: adds the products of the step's weights, four 8-bit ones a lane, with their
//       activations in the row's block. For 16-bit activations it is two 16-bit weights a lane.
//   Ints Widen(Ints sums)
//       Only if Step keeps narrower sums: turns those of one block into one 32-bit sum a lane.
//   size_t kPanelsTogether
//       Only with registers to spare: the path for many rows takes this many panels with each activation that it loads.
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
  static constexpr size_t kPanelsTogether = [] {
    if constexpr (requires { Dot::kPanelsTogether; }) return Dot::kPanelsTogether;
    return size_t{1};
  }();

  static void Run(const MatmulArgs& args) {
    const size_t end = args.first_panel + args.panels;
    size_t panel = args.first_panel;
    if (args.rows <= kTileRows) {
      for (; panel < end; ++panel) WithCount<kTileRows>(args.rows, [&](auto rows) { RunOneTile<rows()>(args, panel); });
    }
    for (; panel + kPanelsTogether <= end; panel += kPanelsTogether)
      RunManyTiles<kPanelsTogether * kVectors>(args, panel);
    for (; panel < end; ++panel) RunManyTiles<kVectors>(args, panel);
  }

  // Memory is the limit, and a core draws more from two distant streams than from one.
  static void RunOneRow(const MatmulArgs& args) {
    const size_t gap = FirstHalfPanels(args.shape);
    const size_t gap_bytes = gap * args.shape.panel_bytes();
    for (size_t panel = args.first_panel; panel < args.first_panel + args.panels; ++panel) {
      if (panel + gap == args.shape.panels()) return RunOneTile<1>(args, panel);  // The middle one of an odd count.
      Totals<> totals[2];
      for (size_t half = 0; half < 2; ++half) StartTotals(args, panel + half * gap, 1, totals + half);
      PackedBlock block(args, panel);
      for (size_t i = 0; i < args.shape.blocks(); ++i) {
        block.Advance();
        TARE_UNROLL
        for (size_t half = 0; half < 2; ++half) {
          const PackedBlock twin = block.Shifted(half * gap_bytes);
          twin.Prefetch(kPrefetchBytes / 2);
          AddBlock<1>(args.tiles + i * kRowBlockBytes, twin, totals + half);
        }
      }
      for (size_t half = 0; half < 2; ++half) WriteOutput(args, panel + half * gap, 0, 1, totals + half);
    }
  }

 private:
  using Floats = typename Dot::Floats;
  using Ints = typename Dot::Ints;

  static constexpr size_t kTileRows = Dot::kActivations.tile_rows;
  static constexpr size_t kVectors = kPanelChannels / Dot::kLanes;
  static constexpr size_t kCodeBytes = BlockBytes(Dot::kActivations.code);
  static constexpr size_t kRowBlockBytes = Dot::kActivations.block_bytes();
  static constexpr size_t kSteps = kCodeBytes / 4;
  static constexpr bool kPerBlock = Dot::kActivations.scaling == Scaling::kPerBlock;
  static constexpr bool kScalesEachBlock = kPerBlock || HasGroups(kFormat);
  static constexpr bool kUnsignedWeights = Dot::kActivations.weight_offset != 0;
  static constexpr bool kHasMatrixInstruction = requires(Ints operand) { Dot::Rearrange(operand, operand); };
  static constexpr bool kHasNarrowSums = requires(Ints sums) { Dot::Widen(sums); };
  static_assert(kMaxMatmulRows % kTileRows == 0);

  // One row's running result. A width counts vectors, and covers one panel or several in a row.
  using Total = std::conditional_t<kScalesEachBlock, Floats, Ints>;
  template <size_t kWidth = kVectors>
  using Totals = Total[kWidth];

  // Walks a panel block by block, and decodes the block it is at.
  class PackedBlock {
   public:
    PackedBlock(const MatmulArgs& args, size_t panel)
        : next_(args.packed + panel * args.shape.panel_bytes() + HeaderBytes(kFormat)),
          group_blocks_(args.shape.group_size / kBlockDepth),
          bf16_scales_(args.shape.format == WeightFormat::kQb4) {}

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
        const auto nibbles = As<typename Dot::Chars>(step % 2 == 0 ? line : line >> 4) & 15;
        return As<Ints>(kUnsignedWeights ? nibbles : nibbles - 8);
      } else if constexpr (kStepsPerLine == 2) {
        return As<Ints>(As<typename Dot::Shorts>(step % 2 == 0 ? line << 8 : line) >> 8);
      } else {
        return As<Ints>(kUnsignedWeights ? line ^ 0x8080 : line);
      }
    }

    TARE_INLINE Floats Scale(size_t v) const {
      const std::byte* at = scales_ + v * Dot::kLanes * sizeof(uint16_t);
      return !kPerBlock || bf16_scales_ ? Dot::LoadBf16(at) : Dot::LoadFp16(at);
    }

    // The same block of a panel that lies `bytes` further on.
    TARE_INLINE PackedBlock Shifted(size_t bytes) const {
      PackedBlock twin = *this;
      twin.next_ += bytes;
      twin.scales_ += bytes;
      return twin;
    }

    TARE_INLINE void Prefetch(size_t distance) const {
      TARE_UNROLL
      for (size_t at = 0; at < kPackedBlockBytes; at += kLineBytes) __builtin_prefetch(next_ + distance + at);
    }

    const std::byte* next() const { return next_; }

   private:
    const std::byte* next_;
    const std::byte* scales_ = next_;
    size_t group_blocks_;
    bool bf16_scales_;
    size_t left_in_group_ = 0;
  };

  template <size_t kWidth>
  struct DecodedBlock {
    Ints operands[kSteps][kWidth];
    Floats scales[kWidth];

    TARE_INLINE Ints Operand(size_t step, size_t v) const { return operands[step][v]; }
    TARE_INLINE Floats Scale(size_t v) const { return scales[v]; }
  };

  // The most a block takes in a panel, with its group's scales.
  static constexpr size_t kPackedBlockBytes = BlockBytes(kFormat) + (HasGroups(kFormat) ? kGroupScaleBytes : 0);
  // Far enough to cover memory's latency, and to cross a page's end, where the hardware's prefetcher stops.
  static constexpr size_t kPrefetchBytes = 2048;
  // Half of a small L1 cache. The totals and the passing activations need the rest.
  static constexpr size_t kChunkBytes = 16384;

  template <size_t kRows, size_t kWidth, class Block>
  TARE_INLINE static void SumBlock(const std::byte* activations, const Block& block, Ints (&sums)[kRows][kWidth]) {
    if constexpr (kHasMatrixInstruction && !std::is_same_v<Block, PackedBlock>) {
      Dot::SumBlock(activations, block.operands, sums);
    } else {
      TARE_UNROLL
      for (size_t step = 0; step < kSteps; ++step) {
        Ints operands[kWidth];
        TARE_UNROLL
        for (size_t v = 0; v < kWidth; ++v) operands[v] = block.Operand(step, v);
        TARE_UNROLL
        for (size_t row = 0; row < kRows; ++row) {
          TARE_UNROLL
          for (size_t v = 0; v < kWidth; v += kVectors)
            Dot::Step(sums[row] + v, activations + row * kCodeBytes, step, operands + v);
        }
      }
    }
  }

  // Applies the activations' scale to a block's sum, if they have one for each block.
  template <size_t kRows>
  TARE_INLINE static Floats Dequantize(const std::byte* activations, size_t row, Ints sum) {
    if constexpr (!kPerBlock) return Dot::ToFloats(sum);
    const std::byte* at = activations + kRows * kCodeBytes + row * sizeof(BlockQuantization);
    const auto field = [at](size_t offset) { return Dot::Splat(Load<float>(at + offset)); };
    if constexpr (!kUnsignedWeights) return Dot::ToFloats(sum) * field(offsetof(BlockQuantization, scale));
    return Dot::MulAdd(Dot::ToFloats(sum), field(offsetof(BlockQuantization, scale)),
                       field(offsetof(BlockQuantization, correction)));
  }

  template <size_t kRows, size_t kWidth, class Block>
  TARE_INLINE static void AddBlock(const std::byte* activations, const Block& block, Totals<kWidth>* totals) {
    Ints sums[kRows][kWidth] = {};
    SumBlock(activations, block, sums);
    TARE_UNROLL
    for (size_t v = 0; v < kWidth; ++v) {
      Floats scale;
      if constexpr (HasGroups(kFormat)) scale = block.Scale(v);
      TARE_UNROLL
      for (size_t row = 0; row < kRows; ++row) {
        Ints sum = sums[row][v];
        if constexpr (kHasNarrowSums) sum = Dot::Widen(sum);
        if constexpr (HasGroups(kFormat)) {
          totals[row][v] = Dot::MulAdd(Dequantize<kRows>(activations, row, sum), scale, totals[row][v]);
        } else if constexpr (kPerBlock) {
          totals[row][v] += Dequantize<kRows>(activations, row, sum);
        } else {
          totals[row][v] += sum;
        }
      }
    }
    // A large tile leaves no registers for the totals. Unless told so, GCC juggles a second copy of them.
    if constexpr (kRows * kWidth > 8) asm volatile("" : : "r"(totals) : "memory");
  }

  // Each total starts at minus what the row's zero point is going to add to it.
  template <size_t kWidth>
  TARE_INLINE static void StartTotals(const MatmulArgs& args, size_t panel, size_t rows, Totals<kWidth>* totals) {
    const size_t panel_bytes = args.shape.panel_bytes();
    const std::byte* sums = args.packed + panel * panel_bytes + offsetof(PanelHeader, sum);
    for (size_t row = 0; row < rows; ++row) {
      using Number = std::conditional_t<kScalesEachBlock, float, int32_t>;
      const auto factor = static_cast<Number>(-args.quantization[row].zero_point);
      TARE_UNROLL
      for (size_t v = 0; v < kWidth; ++v) {
        const std::byte* at = sums + v / kVectors * panel_bytes + v % kVectors * Dot::kBytes;
        totals[row][v] = kPerBlock ? Total{} : Load<Total>(at) * factor;
      }
    }
  }

  // One tile uses each weight once, so weights are decoded in registers as they stream past.
  template <size_t kRows>
  [[gnu::noinline]] static void RunOneTile(const MatmulArgs& args, size_t panel) {
    Totals<> totals[kRows];
    StartTotals(args, panel, kRows, totals);
    PackedBlock block(args, panel);
    for (size_t i = 0; i < args.shape.blocks(); ++i) {
      block.Advance();
      block.Prefetch(kPrefetchBytes);
      AddBlock<kRows>(args.tiles + i * kRows * kRowBlockBytes, block, totals);
    }
    WriteOutput(args, panel, 0, kRows, totals);
  }

  // Arithmetic is the limit: a chunk of the panel is decoded once, into the L1 cache, and every tile passes over it.
  // Each total sees the same roundings in the same order as on the other paths, so all agree to the bit.
  template <size_t kWidth>
  static void RunManyTiles(const MatmulArgs& args, size_t panel) {
    constexpr size_t kPanels = kWidth / kVectors;
    constexpr size_t kChunkBlocks = kChunkBytes / sizeof(DecodedBlock<kWidth>::operands);
    const size_t panel_bytes = args.shape.panel_bytes();
    const size_t blocks = args.shape.blocks();
    const size_t touches = Prefetcher::kTouches * DivideRoundingUp(args.rows, kTileRows);
    const size_t prefetch_stride = DivideRoundingUp(kPackedBlockBytes, touches);
    PackedBlock packed(args, panel);
    DecodedBlock<kWidth> chunk[kChunkBlocks];
    Totals<kWidth> totals[kMaxMatmulRows];
    StartTotals(args, panel, args.rows, totals);
    for (size_t first = 0; first < blocks; first += kChunkBlocks) {
      const size_t count = Min(kChunkBlocks, blocks - first);
      const bool is_last = first + count == blocks;
      Decode(packed, panel_bytes, chunk, count);
      // The tiles share the fetching of the next chunk, which so arrives evenly during this one's arithmetic.
      Prefetcher prefetcher = {packed.next() + (is_last ? kPanels - 1 : 0) * panel_bytes, prefetch_stride, panel_bytes};
      for (size_t top = 0; top < args.rows; top += kTileRows) {
        const size_t height = Min(kTileRows, args.rows - top);
        const std::byte* activations = args.tiles + (top * blocks + first * height) * kRowBlockBytes;
        WithCount<kTileRows>(height,
                             [&](auto rows) { AddChunk<rows()>(activations, chunk, count, prefetcher, totals + top); });
        prefetcher.at += Prefetcher::kTouches * count * prefetch_stride;
        // Each row's store misses the cache. A few at a time, they finish behind the next tile.
        for (size_t p = 0; is_last && p < kPanels; ++p)
          WriteOutput(args, panel + p, top, height, totals + top, p * kVectors);
      }
    }
  }

  template <size_t kWidth>
  TARE_INLINE static void Decode(PackedBlock& packed, size_t panel_bytes, DecodedBlock<kWidth>* chunk, size_t count) {
    for (DecodedBlock<kWidth>* block = chunk; block < chunk + count; ++block) {
      packed.Advance();
      const auto holder = [&](size_t v) { return packed.Shifted(v / kVectors * panel_bytes); };
      TARE_UNROLL
      for (size_t step = 0; step < kSteps; step += 2) {
        TARE_UNROLL
        for (size_t v = 0; v < kWidth; ++v) {
          Ints even = holder(v).Operand(step, v % kVectors), odd = holder(v).Operand(step + 1, v % kVectors);
          if constexpr (kHasMatrixInstruction) Dot::Rearrange(even, odd);
          block->operands[step][v] = even;
          block->operands[step + 1][v] = odd;
        }
      }
      if constexpr (HasGroups(kFormat)) {
        for (size_t v = 0; v < kWidth; ++v) block->scales[v] = holder(v).Scale(v % kVectors);
      }
    }
  }

  struct Prefetcher {
    static constexpr size_t kTouches = 4;  // For each block of each tile.
    const std::byte* at;
    size_t stride;
    size_t panel_bytes;

    template <size_t kPanels>
    TARE_INLINE void Advance() {
      TARE_UNROLL
      for (size_t i = 0; i < kTouches; ++i, at += stride) {
        TARE_UNROLL
        for (size_t p = 0; p < kPanels; ++p) __builtin_prefetch(at + p * panel_bytes, /*write=*/0, /*locality=*/2);
      }
    }
  };

  template <size_t kRows, size_t kWidth>
  [[gnu::noinline]] static void AddChunk(const std::byte* activations, const DecodedBlock<kWidth>* chunk, size_t count,
                                         Prefetcher prefetcher, Totals<kWidth>* totals) {
    if constexpr (kScalesEachBlock || kHasNarrowSums) {
      for (size_t i = 0; i < count; ++i) {
        prefetcher.template Advance<kWidth / kVectors>();
        AddBlock<kRows>(activations + i * kRows * kRowBlockBytes, chunk[i], totals);
      }
    } else {
      // Nothing happens between blocks, so the sums can stay in registers for the whole chunk.
      Ints sums[kRows][kWidth] = {};
      for (size_t i = 0; i < count; ++i) {
        prefetcher.template Advance<kWidth / kVectors>();
        SumBlock(activations + i * kRows * kRowBlockBytes, chunk[i], sums);
      }
      TARE_UNROLL
      for (size_t row = 0; row < kRows; ++row) {
        TARE_UNROLL
        for (size_t v = 0; v < kWidth; ++v) totals[row][v] += sums[row][v];
      }
    }
  }

  // Scales, adds the bias, clamps and stores one panel, whose totals start at `first_vector`.
  template <size_t kWidth>
  static void WriteOutput(const MatmulArgs& args, size_t panel, size_t top, size_t rows, Totals<kWidth>* totals,
                          size_t first_vector = 0) {
    const std::byte* packed = args.packed + panel * args.shape.panel_bytes();
    const size_t element_bytes = ElementBytes(args.output.type);
    const size_t stride = args.shape.channels * element_bytes;
    const size_t channels = Min(kPanelChannels, args.shape.channels - panel * kPanelChannels);
    const bool fp16 = args.output.type == FloatType::kFp16;
    const Floats min = Dot::Splat(args.output.min), max = Dot::Splat(args.output.max);
    std::byte* out = static_cast<std::byte*>(args.output.data) + top * stride + panel * kPanelChannels * element_bytes;
    for (size_t row = 0; row < rows; ++row, out += stride) {
      const RowQuantization quantization = args.quantization[top + row];
      std::byte partial[kPanelChannels * sizeof(float)];
      std::byte* to = channels == kPanelChannels ? out : partial;
      TARE_UNROLL
      for (size_t v = 0; v < kVectors; ++v) {
        const std::byte* header = packed + v * Dot::kBytes;
        Floats y;
        if constexpr (kScalesEachBlock) {
          y = totals[row][first_vector + v];
        } else {
          y = Dot::ToFloats(totals[row][first_vector + v]);
        }
        if constexpr (!HasGroups(kFormat)) y *= Load<Floats>(header + offsetof(PanelHeader, scale));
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
