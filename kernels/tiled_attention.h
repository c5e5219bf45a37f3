// Flash attention: softmax(queries keys^T) values for a band of queries, a tile of keys at a time, so that the matrix
// of scores never exists whole.
//
// Queries lie across the lanes. The softmax then needs no sum across a register, and keys and values are only ever
// broadcast, so they are read where they lie, in any layout, and never packed. A lone query would waste all lanes but
// one, so it has a path of its own with the head's elements across them.
#pragma once

#include "kernels/decoder_kernels.h"
#include "kernels/exp.h"
#include "kernels/float_product.h"
#include "kernels/lane_product.h"
#include "kernels/vector.h"

namespace tare::kernels {
namespace {

template <class Isa>
class TiledAttention {
 public:
  static void Attend(const BandArgs& args) {
    const bool has_whole_vectors = args.depth % kLanes == 0 && args.width % kLanes == 0 &&
                                   args.queries.column_step == 1 && args.keys.column_step == 1 &&
                                   args.values.column_step == 1;
    if (has_whole_vectors && args.query_count <= Max<size_t>(kLanes / 4, 1)) {
      for (size_t query = 0; query < args.query_count; ++query) AttendAlone(args, query);
    } else {
      WithCount<Product::kVectors>(DivideRoundingUp(args.query_count, kLanes),
                                   [&](auto vectors) { AttendInLanes<vectors()>(args); });
    }
  }

 private:
  using Product = LaneProduct<Isa>;
  using Floats = typename Isa::Floats;
  using Uints = typename Isa::Uints;

  static constexpr size_t kLanes = Isa::kLanes;
  static constexpr float kMinusInfinity = -__builtin_inff();
  static_assert(kTileKeys % Product::kRows == 0 && kTileKeys % kLanes == 0);

  // Some queries against some keys.
  struct Tile {
    size_t first_query, queries, first_key, keys;

    const float* In(const MatrixView& mask) const { return mask.At(first_query, first_key); }
  };

  // The number that fills a mask's part of a tile, or NaN if there are several.
  static float UniformValue(const MatrixView& mask, const Tile& tile) {
    const size_t rows = mask.row_step == 0 ? 1 : tile.queries, columns = mask.column_step == 0 ? 1 : tile.keys;
    const size_t in_vectors = mask.column_step == 1 ? columns - columns % kLanes : 0;
    const auto first = Load<uint32_t>(tile.In(mask));
    Uints differences = {};
    uint32_t difference = 0;
    const float* row = tile.In(mask);
    for (size_t i = 0; i < rows; ++i, row += mask.row_step) {
      for (size_t j = 0; j < in_vectors; j += kLanes) differences |= Load<Uints>(row + j) ^ first;
      for (size_t j = in_vectors; j < columns; ++j)
        difference |= Load<uint32_t>(row + static_cast<ptrdiff_t>(j) * mask.column_step) ^ first;
    }
    difference |= ReduceLanes(differences, [](auto a, auto b) { return a | b; });
    return difference == 0 ? As<float>(first) : __builtin_nanf("");
  }

  // Bit i: mask i changes some score. kHidden: no score is left.
  static constexpr uint32_t kHidden = 1U << 31;
  static uint32_t MaskEffects(const BandArgs& args, const Tile& tile) {
    uint32_t effects = 0;
    for (size_t i = 0; i < args.masks.size(); ++i) {
      const float number = UniformValue(args.masks[i].values, tile);
      if (number == 0) continue;
      if (args.masks[i].replaces) effects &= ~kHidden;
      effects |= 1U << i | (number == kMinusInfinity ? kHidden : 0);
    }
    return effects;
  }

  // `scores` is [keys, stride].
  static void ApplyMasks(const BandArgs& args, const Tile& tile, uint32_t effects, float* scores, size_t stride) {
    for (size_t i = 0; i < args.masks.size(); ++i) {
      if ((effects >> i & 1) == 0) continue;
      const auto [mask, replaces] = args.masks[i];
      for (size_t query = 0; query < tile.queries; ++query) {
        const float* from = mask.At(tile.first_query + query, tile.first_key);
        for (float* score = scores + query; score < scores + tile.keys * stride;
             score += stride, from += mask.column_step) {
          *score = replaces && *from != 0 ? *from : *score + *from;
        }
      }
    }
  }

  // One step of the online softmax: turns scores into weights, and gives the factors that rescale the earlier tiles.
  template <size_t kWidth>
  TARE_INLINE static void AddToSoftmax(float* scores, size_t keys, Floats (&greatest)[kWidth], Floats (&sums)[kWidth],
                                       Floats (&rescales)[kWidth]) {
    float* const end = scores + keys * kWidth * kLanes;
    TARE_UNROLL
    for (size_t v = 0; v < kWidth; ++v) rescales[v] = greatest[v];
    for (const float* row = scores; row < end; row += kWidth * kLanes) {
      TARE_UNROLL
      for (size_t v = 0; v < kWidth; ++v) greatest[v] = Max(Load<Floats>(row + v * kLanes), greatest[v]);
    }
    TARE_UNROLL
    for (size_t v = 0; v < kWidth; ++v) {
      rescales[v] = ExpOfNegative<Isa>(rescales[v] - greatest[v]);
      sums[v] *= rescales[v];
    }
    for (float* row = scores; row < end; row += kWidth * kLanes) {
      TARE_UNROLL
      for (size_t v = 0; v < kWidth; ++v) {
        const Floats weights = ExpOfNegative<Isa>(Load<Floats>(row + v * kLanes) - greatest[v]);
        sums[v] += weights;
        Store(row + v * kLanes, weights);
      }
    }
  }

  static size_t VisibleKeys(const BandArgs& args, size_t query) {
    return Min(args.key_count, args.first_query_keys + query);
  }

  template <size_t kWidth>
  static void AttendInLanes(const BandArgs& args) {
    constexpr size_t kStride = kWidth * kLanes;
    float* const queries = args.scratch;                    // [depth, lanes]
    float* const outputs = queries + args.depth * kStride;  // [width, lanes]
    float* const scores = outputs + args.width * kStride;   // [keys, lanes]
    std::memset(queries, 0, (args.depth + args.width) * kStride * sizeof(float));
    CopyTransposed(args.queries, args.query_count, args.depth, queries, kStride);
    for (float* at = queries; at < outputs; at += kLanes) Store(at, Load<Floats>(at) * args.scale);

    Floats greatest[kWidth], sums[kWidth] = {}, rescales[kWidth];
    for (Floats& lanes : greatest) lanes = Isa::Splat(-__FLT_MAX__);
    const size_t keys = VisibleKeys(args, args.query_count - 1);
    for (size_t first = 0; first < keys; first += kTileKeys) {
      const Tile tile = {0, args.query_count, first, Min(kTileKeys, keys - first)};
      const uint32_t effects = MaskEffects(args, tile);
      if ((effects & kHidden) != 0) continue;
      Product::template Multiply<kWidth>({args.keys.At(first, 0), args.keys.row_step, args.keys.column_step}, tile.keys,
                                         args.depth, queries, nullptr, scores);
      if (effects != 0) ApplyMasks(args, tile, effects, scores, kStride);
      for (size_t key = Max(first, args.first_query_keys); key < first + tile.keys; ++key) {
        float* row = scores + (key - first) * kStride;
        for (size_t query = 0; query <= key - args.first_query_keys; ++query) row[query] = kMinusInfinity;
      }
      AddToSoftmax(scores, tile.keys, greatest, sums, rescales);
      Product::template Multiply<kWidth>({args.values.At(first, 0), args.values.column_step, args.values.row_step},
                                         args.width, tile.keys, scores, rescales, outputs);
    }

    for (size_t v = 0; v < kWidth; ++v) {
      const Floats shares = sums[v] == 0 ? Isa::Splat(args.masked_row) : 1 / sums[v];
      for (float* at = outputs + v * kLanes; at < scores; at += kStride) Store(at, Load<Floats>(at) * shares);
    }
    CopyTransposed({outputs, kStride, 1}, args.width, args.query_count, args.output, args.output_step);
  }

  // Four by four where the rows allow it.
  static void CopyTransposed(const MatrixView from, size_t rows, size_t columns, float* to, size_t to_step) {
    using Four = VectorOf<float, 16>::Type;
    const size_t block_rows = from.column_step == 1 ? rows - rows % 4 : 0, block_columns = columns - columns % 4;
    for (size_t i = 0; i < block_rows; i += 4) {
      for (size_t j = 0; j < block_columns; j += 4) {
        const auto row = [&](size_t k) { return Load<Four>(from.At(i + k, 0) + j); };
        const Four low[2] = {__builtin_shufflevector(row(0), row(1), 0, 4, 1, 5),
                             __builtin_shufflevector(row(2), row(3), 0, 4, 1, 5)};
        const Four high[2] = {__builtin_shufflevector(row(0), row(1), 2, 6, 3, 7),
                              __builtin_shufflevector(row(2), row(3), 2, 6, 3, 7)};
        float* corner = to + j * to_step + i;
        Store(corner, __builtin_shufflevector(low[0], low[1], 0, 1, 4, 5));
        Store(corner + to_step, __builtin_shufflevector(low[0], low[1], 2, 3, 6, 7));
        Store(corner + 2 * to_step, __builtin_shufflevector(high[0], high[1], 0, 1, 4, 5));
        Store(corner + 3 * to_step, __builtin_shufflevector(high[0], high[1], 2, 3, 6, 7));
      }
    }
    for (size_t i = 0; i < rows; ++i) {
      for (size_t j = i < block_rows ? block_columns : 0; j < columns; ++j) to[j * to_step + i] = *from.At(i, j);
    }
  }

  static float Dot(const float* a, const float* b, size_t size) {
    Floats sums = {};
    for (size_t i = 0; i < size; i += kLanes) sums = Isa::MulAdd(Load<Floats>(a + i), Load<Floats>(b + i), sums);
    return ReduceLanes(sums, [](auto x, auto y) { return x + y; });
  }

  // output = output * fade + weights [keys] times values, for kWidth vectors of it.
  template <size_t kWidth>
  TARE_INLINE static void AddValues(const float* weights, size_t keys, MatrixView values, float rescale,
                                    float* output) {
    Floats sums[1][kWidth];
    TARE_UNROLL
    for (size_t v = 0; v < kWidth; ++v) sums[0][v] = Load<Floats>(output + v * kLanes) * rescale;
    AddProduct<Isa>(
        weights, 0, keys, [&](size_t key, size_t v) { return Load<Floats>(values.At(key, 0) + v * kLanes); }, sums);
    TARE_UNROLL
    for (size_t v = 0; v < kWidth; ++v) Store(output + v * kLanes, sums[0][v]);
  }

  static void AttendAlone(const BandArgs& args, size_t query) {
    float* const output = args.output + query * args.output_step;
    std::memset(output, 0, args.width * sizeof(float));
    float greatest = -__FLT_MAX__;
    Floats sums = {};
    const size_t keys = VisibleKeys(args, query);
    for (size_t first = 0; first < keys; first += kTileKeys) {
      const Tile tile = {query, 1, first, Min(kTileKeys, keys - first)};
      const uint32_t effects = MaskEffects(args, tile);
      if ((effects & kHidden) != 0) continue;
      float scores[kTileKeys];
      for (size_t key = 0; key < kTileKeys; ++key) {
        scores[key] = key < tile.keys
                          ? Dot(args.queries.At(query, 0), args.keys.At(first + key, 0), args.depth) * args.scale
                          : kMinusInfinity;
      }
      if (effects != 0) ApplyMasks(args, tile, effects, scores, 1);

      Floats most = Isa::Splat(greatest);
      for (size_t key = 0; key < kTileKeys; key += kLanes) most = Max(Load<Floats>(scores + key), most);
      const float before = greatest;
      greatest = ReduceLanes(most, [](auto a, auto b) { return Max(a, b); });
      const Floats rescale = ExpOfNegative<Isa>(Isa::Splat(before - greatest));
      sums *= rescale;
      for (size_t key = 0; key < kTileKeys; key += kLanes) {
        const Floats weights = ExpOfNegative<Isa>(Load<Floats>(scores + key) - greatest);
        sums += weights;
        Store(scores + key, weights);
      }

      const auto values = [&](size_t column) {
        return MatrixView{args.values.At(first, column), args.values.row_step, 1};
      };
      size_t column = 0;
      for (; column + 4 * kLanes <= args.width; column += 4 * kLanes)
        AddValues<4>(scores, tile.keys, values(column), rescale[0], output + column);
      for (; column < args.width; column += kLanes)
        AddValues<1>(scores, tile.keys, values(column), rescale[0], output + column);
    }
    const float sum = ReduceLanes(sums, [](auto a, auto b) { return a + b; });
    const float share = sum == 0 ? args.masked_row : 1 / sum;
    for (float* at = output; at < output + args.width; at += kLanes) Store(at, Load<Floats>(at) * share);
  }
};

}  // namespace
}  // namespace tare::kernels
