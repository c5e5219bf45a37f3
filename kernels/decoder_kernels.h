// The fp32 kernels of a transformer decoder. Pointers need only a float's alignment, and outputs overlap no input.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tare::kernels {

inline constexpr size_t kHeadSizeStep = 8;  // Divides every head size.
inline constexpr size_t kMaxHeadSize = 512;

// A page holds one head's fp16 keys and values for this many tokens: keys as [head size, tokens], so that tokens lie
// across the lanes, then values as [tokens, head size].
inline constexpr size_t kPageTokens = 32;
constexpr size_t PageBytes(size_t head_size) { return 2 * kPageTokens * head_size * sizeof(uint16_t); }

// Query heads that share one pass over their keys and values.
inline constexpr size_t kMaxAttendHeads = 3;

struct AttendArgs {
  const float* queries;  // [heads, head_size], of one token.
  size_t heads;
  size_t head_size;
  const std::byte* const* pages;  // Page i is at pages[i] + page_offset.
  size_t page_offset;
  size_t tokens;  // To attend to, at least 1.
  float* output;  // Like the queries.
};

// A product takes this many rows at a time.
inline constexpr size_t kProductRows = 3;

struct ProductArgs {
  const float* left;   // [rows, depth]
  const float* right;  // [depth, columns]
  size_t rows, depth, columns;
  float* output;
};

struct DecoderKernels {
  // y = x / sqrt(mean(x^2) + epsilon) * weights
  void (*rms_norm)(const float* x, const float* weights, size_t size, float epsilon, float* y);
  // Turns each pair (x[i], x[i + size / 2]) by an angle. `table` holds size / 2 cosines, then the sines.
  void (*rotate)(const float* x, const float* table, size_t size, float* y);
  // y = gate * sigmoid(gate) * up
  void (*swiglu)(const float* gate, const float* up, size_t size, float* y);
  // Puts one token's key and value in a page.
  void (*remember)(const float* key, const float* value, size_t head_size, size_t slot, std::byte* page);
  // softmax(queries keys^T / sqrt(head_size)) values
  void (*attend)(const AttendArgs& args);
  // For attention that a graph spells out as products.
  void (*multiply)(const ProductArgs& args);
};

}  // namespace tare::kernels
