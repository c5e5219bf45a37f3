// Multiplies quantized rows by packed panels, on x86 and in portable code.
//
// Decoding a weight takes the same pipes as multiplying it. So a few rows decode the weights in registers as they
// stream past, and many rows share a chunk that is decoded once, into the L1 cache. Each total sees the same roundings
// in the same order on both paths, so they agree to the bit.
//
// Beyond what Tile asks of `Dot`, this takes kPanelsTogether: how many decoded panels share each activation that is
// loaded. A `Dot` that is limited by arithmetic, not memory, may define kIsCompact to halve its code: it then streams
// only one row by one panel.
#pragma once

#include "kernels/kernels.h"
#include "kernels/output.h"
#include "kernels/spans.h"
#include "kernels/tile.h"

namespace tare::kernels {
namespace {

template <class Dot, WeightFormat kFormat>
class Matmul {
 public:
  static constexpr size_t kPanelsTogether = Dot::kPanelsTogether;
  static constexpr ActivationLayout kActivations = Dot::kActivations;

  static void Run(const MatmulArgs& args) {
    const size_t end = args.first_panel + args.panels;
    size_t panel = args.first_panel;
    if (args.rows > kStreamRows) {
      // Where every block is scaled, a narrower tile is faster: its totals stay in registers.
      const bool is_narrow = kTraits.has_groups() && args.shape.group_size == kBlockDepth;
      panel = is_narrow ? Strips<kStreamPanels>::Run(args) : Strips<kPanelsTogether>::Run(args);
    }
    for (; panel < end; panel += kStreamPanels) {
      const size_t gap = panel + 1 < end ? 1 : 0;  // An odd last panel is paired with itself.
      for (size_t top = 0; top < args.rows; top += kStreamRows)
        WithCount<kStreamRows>(Min(kStreamRows, args.rows - top),
                               [&](auto rows) { Stream<rows(), kStreamPanels>(args, top, panel, gap); });
    }
  }

  // Memory is the limit, and a core draws more from two distant streams than from one.
  static void RunOneRow(const MatmulArgs& args) {
    const size_t gap = FirstHalfPanels(args.shape);
    for (size_t panel = args.first_panel; panel < args.first_panel + args.panels; ++panel) {
      if constexpr (kIsCompact) {
        Stream<1, 1>(args, 0, panel, 0);
        if (panel + gap < args.shape.panels()) Stream<1, 1>(args, 0, panel + gap, 0);
      } else {
        Stream<1, 2>(args, 0, panel, panel + gap < args.shape.panels() ? gap : 0);
      }
    }
  }

 private:
  using Total = TotalOf<Dot, kFormat>;

  static constexpr FormatTraits kTraits = TraitsOf(kFormat);
  static constexpr size_t kTileRows = kActivations.tile_rows;
  static constexpr size_t kPanelVectors = kPanelChannels / Dot::kLanes;
  static constexpr bool kPerRow = kActivations.scale_depth == 0;
  static_assert(kMaxMatmulRows % kTileRows == 0);
  static constexpr bool kIsCompact = requires { Dot::kIsCompact; };
  // A stream has as many sums as a strip's tile, over no more than two panels.
  static constexpr size_t kStreamPanels = Min<size_t>(kPanelsTogether, 2);
  static constexpr size_t kStreamRows = kIsCompact ? 1 : kTileRows * kPanelsTogether / kStreamPanels;

  // Far enough to cover memory's latency, and to cross a page's end, where the hardware's prefetcher stops.
  static constexpr size_t kPrefetchBytes = 4096;
  static constexpr size_t kSuperblockBlocks = kSuperblockDepth / kBlockDepth;

  // A group is one span, unless it is deeper than a superblock. It is then cut evenly.
  static size_t SpanBlocks(const WeightShape& shape, size_t without_groups) {
    if constexpr (!kPerRow) return kActivations.scale_depth / kBlockDepth;
    if constexpr (!kTraits.has_groups()) return without_groups;
    const size_t group_blocks = shape.group_size / kBlockDepth;
    if (group_blocks <= kSuperblockBlocks) return group_blocks;
    size_t blocks = kSuperblockBlocks;
    while (group_blocks % blocks != 0) --blocks;
    return blocks;
  }

  // Calls `add(first_block, blocks)` for each span. Spans of one block get a loop of their own.
  TARE_INLINE static void ForEachSpan(size_t blocks, size_t span_blocks, auto add) {
    if (!kPerRow || (kTraits.has_groups() && span_blocks == 1)) {
      constexpr size_t kBlocks = kTraits.has_factors() ? kSuperblockBlocks : 1;
      for (size_t first = 0; first < blocks; first += kBlocks) add(first, kBlocks);
    } else if (!kTraits.has_groups()) {
      add(0, blocks);
    } else {
      if (span_blocks < 2) __builtin_unreachable();
      for (size_t first = 0; first < blocks; first += span_blocks) add(first, span_blocks);
    }
  }

  // What a block takes of a panel, with its share of the records.
  static size_t BytesPerBlock(const WeightShape& shape) {
    return BlockBytes(kFormat) + (kTraits.has_groups() ? RecordsBytes(kFormat) * kBlockDepth / shape.group_size : 0);
  }
  static constexpr size_t kLinesPerBlock = DivideRoundingUp(
      BlockBytes(kFormat) + RecordsBytes(kFormat) / (kTraits.has_factors() ? kSuperblockBlocks : 1), kLineBytes);

  // Over the steps of a block it fetches kLines lines of each panel, and then moves on. In one burst they would fill
  // the queue of misses, and hold up the arithmetic. It may pass the end of the weights, which does no harm.
  template <size_t kPanels, size_t kLines, int kLocality>
  struct Prefetcher {
    const std::byte* at;
    size_t stride, panel_stride;

    TARE_INLINE void operator()(size_t step, size_t steps) {
      TARE_UNROLL
      for (size_t i = 0; i < kPanels * kLines; ++i) {
        if (i * steps / (kPanels * kLines) == step)
          __builtin_prefetch(at + i % kPanels * panel_stride + i / kPanels * kLineBytes, /*write=*/0, kLocality);
      }
      if (step + 1 == steps) at += stride;
    }
  };
  static constexpr int kIntoL1 = 3, kIntoL2 = 2;

  // A few rows, by kPanels panels that lie `gap` apart.
  template <size_t kRows, size_t kPanels>
  [[gnu::noinline]] static void Stream(const MatmulArgs& args, size_t top, size_t panel, size_t gap) {
    using Product = Tile<Dot, kFormat, kRows, kPanels * kPanelVectors>;
    const size_t panel_bytes = args.shape.panel_bytes(), blocks = args.shape.blocks();
    const size_t row_bytes = blocks * kActivations.block_bytes();
    const size_t last_top = top + (kRows - 1) / kTileRows * kTileRows;
    const typename Product::Runs runs = {{args.tiles + top * row_bytes, args.tiles + last_top * row_bytes}};
    SpanWalker<Dot, kFormat> walker(args.shape, args.packed + panel * panel_bytes, gap * panel_bytes);
    Prefetcher<kPanels, kLinesPerBlock, kIntoL1> prefetch = {walker.position() + kPrefetchBytes / kPanels,
                                                             BytesPerBlock(args.shape), gap * panel_bytes};
    typename Product::Totals totals[kRows] = {};
    Product::WithTotals(totals, [&](auto* held) TARE_INLINE_LAMBDA {
      ForEachSpan(blocks, SpanBlocks(args.shape, blocks), [&](size_t first, size_t count) TARE_INLINE_LAMBDA {
        Product::AddSpan(runs.From(first), walker.Next(count), count, prefetch, held);
      });
    });
    for (size_t i = 0; i < kPanels; ++i)
      WriteOutput(args, panel + i * gap, top, kRows, totals[0] + i * kPanelVectors, kPanels * kPanelVectors);
  }

  // Many rows, by strips of kPanels neighbouring panels.
  template <size_t kPanels>
  class Strips {
   public:
    // Returns the first panel that is left over.
    static size_t Run(const MatmulArgs& args) {
      size_t panel = args.first_panel;
      for (; panel + kPanels <= args.first_panel + args.panels; panel += kPanels) RunStrip(args, panel);
      return panel;
    }

   private:
    static constexpr size_t kWidth = kPanels * kPanelVectors;
    using Decoded = DecodedBlock<Dot, kFormat, kWidth>;
    using Totals = Total[kWidth];  // Of a row.

    // Half of a small L1 cache. The totals and the passing activations need the rest.
    static constexpr size_t kChunkBlocks = 16384 / sizeof(Decoded::operands);
    static_assert(kChunkBlocks % kSuperblockBlocks == 0);

    // Decoding and each tile fetch their shares of the next chunk, which so arrives evenly during this one's work.
    static constexpr size_t kTileShareLines = DivideRoundingUp(kLinesPerBlock, kPanels + 1);
    using TilePrefetcher = Prefetcher<kPanels, kTileShareLines, kIntoL2>;

    static void RunStrip(const MatmulArgs& args, size_t panel) {
      const size_t panel_bytes = args.shape.panel_bytes(), blocks = args.shape.blocks();
      const size_t span_blocks = SpanBlocks(args.shape, kChunkBlocks);
      const size_t chunk_blocks = kChunkBlocks / span_blocks * span_blocks;
      const size_t tiles = DivideRoundingUp(args.rows, kTileRows), block_bytes = BytesPerBlock(args.shape);
      const size_t tile_share = Min(block_bytes / (tiles + 1), kTileShareLines * kLineBytes);
      const size_t decoding_share = block_bytes - tiles * tile_share;
      SpanWalker<Dot, kFormat> walker(args.shape, args.packed + panel * panel_bytes, panel_bytes);
      Decoded chunk[kChunkBlocks];
      Totals totals[kMaxMatmulRows];
      for (size_t first = 0; first < blocks; first += chunk_blocks) {
        const size_t count = Min(chunk_blocks, blocks - first);
        const bool is_last = first + count == blocks;
        const std::byte* next =
            is_last ? args.packed + (panel + kPanels) * panel_bytes : walker.position() + count * block_bytes;
        Decode(walker, count, span_blocks, next, decoding_share, panel_bytes, chunk);
        TilePrefetcher prefetch = {next + count * decoding_share, tile_share, panel_bytes};
        for (size_t top = 0; top < args.rows; top += kTileRows, prefetch.at += count * tile_share) {
          const size_t height = Min(kTileRows, args.rows - top);
          const std::byte* runs = args.tiles + (top * blocks + first * height) * kActivations.block_bytes();
          if (first == 0) std::memset(totals + top, 0, kTileRows * sizeof(Totals));
          WithCount<kTileRows>(
              height, [&](auto rows) { AddChunk<rows()>(runs, chunk, count, span_blocks, prefetch, totals + top); });
          // Each row's store misses the cache. A few at a time, they finish behind the next tile.
          for (size_t i = 0; is_last && i < kPanels; ++i)
            WriteOutput(args, panel + i, top, height, totals[top] + i * kPanelVectors, kWidth);
        }
      }
    }

    TARE_INLINE static void Decode(SpanWalker<Dot, kFormat>& walker, size_t blocks, size_t span_blocks,
                                   const std::byte* ahead, size_t share, size_t panel_bytes, Decoded* chunk) {
      Prefetcher<kPanels, 1, kIntoL2> prefetch = {ahead, kLineBytes, panel_bytes};
      ForEachSpan(blocks, span_blocks, [&](size_t first, size_t count) TARE_INLINE_LAMBDA {
        const PackedSpan<Dot, kFormat> span = walker.Next(count);
        TARE_KEEP_LOOP
        for (size_t block = 0; block < count; ++block) {
          for (ahead += share; prefetch.at < ahead;) prefetch(0, 1);
          chunk[first + block].Decode(span, block);
        }
      });
    }

    // `share` comes by reference because a copy through the stack would wait for the last tile's stores.
    template <size_t kRows>
    [[gnu::noinline]] static void AddChunk(const std::byte* runs, const Decoded* chunk, size_t blocks,
                                           size_t span_blocks, const TilePrefetcher& share, Totals* totals) {
      using Product = Tile<Dot, kFormat, kRows, kWidth>;
      TilePrefetcher prefetch = share;
      Product::WithTotals(totals, [&](Totals* held) TARE_INLINE_LAMBDA {
        ForEachSpan(blocks, span_blocks, [&](size_t first, size_t count) TARE_INLINE_LAMBDA {
          Product::AddSpan(typename Product::Runs{{runs}}.From(first), typename Decoded::Span{chunk + first}, count,
                           prefetch, held);
        });
      });
    }
  };

  // Takes out what the rows' zero points have added.
  [[gnu::noinline]] static void WriteOutput(const MatmulArgs& args, size_t panel, size_t top, size_t rows,
                                            const Total* totals, size_t row_vectors) {
    const std::byte* const header = args.packed + panel * args.shape.panel_bytes();
    PanelOutput<Dot, kFormat>(args, panel, header)
        .Write(top, rows, [&](size_t row, size_t v, RowQuantization quantization) TARE_INLINE_LAMBDA {
          const Total total = totals[row * row_vectors + v];
          const auto sums = Load<Total>(header + offsetof(PanelHeader, sum) + v * Dot::kBytes);
          if constexpr (!kPerRow) {
            return total;
          } else if constexpr (kTraits.has_groups()) {
            return Dot::MulAdd(sums, Dot::Splat(static_cast<float>(-quantization.zero_point)), total);
          } else {
            return Dot::ToFloats(total - sums * quantization.zero_point);
          }
        });
  }
};

}  // namespace
}  // namespace tare::kernels
