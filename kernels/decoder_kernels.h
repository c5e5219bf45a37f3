// The fp32 kernels of a transformer. Pointers need only a float's alignment, and outputs overlap no input.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/layout.h"

namespace tare::kernels {

enum class FloatType : uint8_t { kFp32, kFp16 };

constexpr size_t ElementBytes(FloatType type) { return type == FloatType::kFp32 ? 4 : 2; }

inline constexpr size_t kHeadSizeStep = 8;  // Divides every head size.
inline constexpr size_t kMaxHeadSize = 512;

// A page holds one head's fp16 keys and values for this many tokens: keys as [head size, tokens], so that tokens lie
// across the lanes, then values as [tokens, head size].
inline constexpr size_t kPageTokens = 32;
constexpr size_t PageBytes(size_t head_size) { return 2 * kPageTokens * head_size * sizeof(uint16_t); }

// Paged attention takes the keys in segments of this many.
inline constexpr size_t kSegmentTokens = 8 * kPageTokens;

// How many of the `keys` up to a token's own lie before its window. Window 0 hides none.
[[gnu::always_inline]] constexpr size_t HiddenKeys(size_t keys, size_t window) {
  return window != 0 && keys > window ? keys - window : 0;
}

// The running totals of an online softmax. A query row's "partials" are its weighted sum of values [head size], not yet
// divided by `sum`, followed by these.
struct SoftmaxTotals {
  float greatest;  // The largest score, which was subtracted from each before exp.
  float sum;       // The sum of those exponentials.
};
constexpr size_t PartialFloats(size_t head_size) { return head_size + kLineBytes / sizeof(float); }

inline constexpr size_t kMaxBandLanes = 64;
constexpr size_t SegmentScratchFloats(size_t rows, size_t head_size) {
  return rows * kSegmentTokens + (head_size > kMaxBandLanes ? head_size : kMaxBandLanes) * kMaxBandLanes;
}

// The query heads that share one head's keys, of neighbouring tokens.
struct SegmentArgs {
  const float* queries;  // [rows, head_size], scaled.
  size_t rows;
  size_t token_rows;  // How many rows each token has.
  size_t head_size;
  const std::byte* const* pages;  // Page i is at pages[i] + page_offset.
  size_t page_offset;
  size_t first_token_keys;  // How many keys there are up to the first token's own. Each later one has one more.
  size_t window;            // A token sees only the last this many of those, unless it is 0.
  size_t first_key;         // The segment's first. The segment must not end before the first token's window.
  float* partials;          // [rows, PartialFloats]
  float* scratch;           // SegmentScratchFloats of them.
};

// A product takes this many rows at a time, or half as many.
inline constexpr size_t kProductRows = 6;

struct ProductArgs {
  const float* left;   // [rows, depth]
  const float* right;  // [depth, columns]
  size_t rows, depth, columns;
  float* output;
};

// Steps are in elements, and may be 0 or less.
struct MatrixView {
  const float* data;
  ptrdiff_t row_step, column_step;

  [[gnu::always_inline]] const float* At(size_t row, size_t column) const {
    return data + static_cast<ptrdiff_t>(row) * row_step + static_cast<ptrdiff_t>(column) * column_step;
  }
};

struct Mask {
  MatrixView values;  // [queries, keys]
  bool replaces;      // Where it is not 0 it stands in for the score. Otherwise it is added.
};

inline constexpr size_t kTileKeys = 48;
constexpr size_t BandScratchFloats(size_t depth, size_t width) { return (depth + width + kTileKeys) * kMaxBandLanes; }

// Neighbouring queries of one head.
struct BandArgs {
  MatrixView queries, keys, values;  // [query_count, depth], [key_count, depth], [key_count, width]
  size_t query_count;                // From 1 to DecoderKernels::band_lanes.
  size_t key_count, depth, width;
  size_t first_query_keys;  // How many keys the first query sees. Each later one sees one more, up to key_count.
  std::span<const Mask> masks;
  float scale;
  float masked_row;  // What a query that sees no key gives: 0 or NaN.
  float* output;
  size_t output_step;
  float* scratch;  // BandScratchFloats of them.
};

inline constexpr size_t kDenseTileRows = 6;
inline constexpr size_t kMaxDenseRows = 16 * kDenseTileRows;

// Some rows of a linear layer, by one panel of its output channels. It sums in fp32 whatever the type.
struct DenseArgs {
  const float* input;  // [rows, depth]
  size_t input_step;
  const std::byte* panel;  // band_lanes biases in fp32, then [depth, band_lanes] weights.
  FloatType type;          // Of the weights and the output.
  size_t rows, depth;
  size_t columns;  // Of the panel, that are written.
  std::byte* output;
  size_t output_step;
  float min, max;
};

// Rounds to nearest even, and adds the zero point. The sums fit int8.
struct RequantizeArgs {
  const float* steps;  // [rows, columns]
  size_t rows, columns;
  int32_t zero_point;
  std::byte* output;
  size_t output_step;
};

// One side of a row's arithmetic.
struct RowOperand {
  const float* data;
  bool is_scalar;  // Its one element serves the whole row.
};
using BinaryKernel = void(RowOperand a, RowOperand b, size_t size, float* y);
using UnaryKernel = void(const float* x, size_t size, float* y);

// Each pair (a, b) becomes (a cos - b sin, b cos + a sin).
struct RopeArgs {
  const float* x;
  size_t pairs;
  const float *cosines, *sines;
  size_t second_entries;  // Where the entries for the second half begin in both tables. 0 if the halves share them.
  float* y;
};

struct DecoderKernels {
  BinaryKernel *add, *subtract, *multiply_elements, *divide;
  UnaryKernel *gelu, *approx_gelu, *silu;
  // y = (x - mean) / sqrt(variance + epsilon) * weights + bias
  void (*layer_norm)(const float* x, const float* weights, const float* bias, size_t size, float epsilon, float* y);
  // y = x / sqrt(mean(x^2) + epsilon) * weights
  void (*rms_norm)(const float* x, const float* weights, size_t size, float epsilon, float* y);
  void (*rope_halves)(const RopeArgs& args);       // A pair is x[i] and x[i + pairs].
  void (*rope_interleaved)(const RopeArgs& args);  // A pair is x[2i] and x[2i + 1].
  // y = gate * sigmoid(gate) * up
  void (*swiglu)(const float* gate, const float* up, size_t size, float* y);
  // Puts one token's key and value in a page.
  void (*store_token)(const float* key, const float* value, size_t head_size, size_t slot, std::byte* page);
  // softmax(queries keys^T) values, over one segment of the keys.
  void (*attend_segment)(const SegmentArgs& args);
  // Adds a segment's partials to those of the segments before it.
  void (*merge_segment)(const float* segment, size_t rows, size_t head_size, float* merged);
  // For small matrices that change from run to run.
  void (*multiply)(const ProductArgs& args);
  void (*attend_band)(const BandArgs& args);
  void (*dense)(const DenseArgs& args);
  size_t band_lanes;  // How many queries, or output channels, those two take at a time.
  void (*widen_fp16)(const std::byte* x, size_t size, float* y);
  void (*requantize)(const RequantizeArgs& args);
  // Requires at least one logit. Gives NaN if any is not finite.
  float (*max_logit)(const float* logits, size_t count);
  // The sum of exp((logit - greatest) * inverse_temperature), over the logits from `floor` up, which is finite.
  float (*sum_exp)(const float* logits, size_t count, float greatest, double inverse_temperature, float floor);
};

}  // namespace tare::kernels
