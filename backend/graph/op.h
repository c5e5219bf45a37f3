#pragma once

#include <cstdint>
#include <string_view>
#include <variant>

#include "backend/graph/shape.h"

namespace tare {

// The numbers are stored in .tare files: add to the end. Images are NHWC.
enum class Op : uint16_t {
  // (x)
  kAbs = 0,
  kApproxGelu,
  kCeil,
  kClamp,  // to the node's limits
  kCos,
  kElu,
  kExp,
  kFloor,
  kGelu,
  kHardSwish,
  kLeakyRelu,
  kLog,
  kNegate,
  kRsqrt,
  kSigmoid,
  kSin,
  kSqrt,
  kSquare,
  kTanh,
  kConvert,
  kSoftmax,  // along the last axis
  // (a, b), broadcast against each other
  kAdd = 21,
  kDivide,
  kMaximum,
  kMinimum,
  kMultiply,
  kPrelu,
  kSubtract,
  // (x, weights, optional bias)
  kLinear = 28,     // weights [N, K], or [K, N] if transposed
  kConv,            // weights [out channels, height, width, in channels per group]
  kDepthwiseConv,   // weights [1, height, width, out channels]
  kTransposedConv,  // weights as for kConv
  // (a [..., M, K], b [..., K, N]), or b [..., N, K] if transposed
  kBatchMatmul = 32,
  // (query, key, value, scale per channel, additive mask)
  kAttention = 33,
  // (image)
  kAveragePool = 34,
  kMaxPool,
  kArgMaxPool,  // -> (maxima, int32 position of each in its window, counted down the columns)
  kGlobalAveragePool,
  kResizeBilinear,
  // (x), moved but not changed
  kCopy = 39,
  kReshape,
  kTranspose,
  kSlice,
  kPad,
  kConcat,  // of two to five inputs
  // A transformer decoder, in fp32, with a row for each of T tokens. Indices and positions are int32 [T].
  kGather = 45,      // (indices, table [N, K]): the table is fp32, or quantized as for a linear layer
  kRmsNorm,          // (x, weights [n]): of each n elements along the last axis
  kRotaryTable,      // (positions, frequencies [D / 2]) -> [T, D]: cosines, then sines
  kRotary,           // (x [T, heads * D], table [T, D]): turns element i of each head with element i + D / 2
  kCachedAttention,  // (query, key, value, positions): causal, over the keys and values of earlier runs too
  kSwiglu,           // (gate, up)
  kRoutedExperts,    // (x [T, H], router logits [T, E], gate [E * I, H], up [E * I, H], down [E * H, I])
};
inline constexpr size_t kOpCount = 52;

struct Window {
  uint32_t height = 1, width = 1;
  uint32_t stride_y = 1, stride_x = 1;
  uint32_t dilation_y = 1, dilation_x = 1;
  uint32_t pad_top = 0, pad_right = 0, pad_bottom = 0, pad_left = 0;
};

struct Slope {
  float value = 1;
};
struct Product {
  bool transposed = false;
};
struct Convolution {
  Window window;
  uint32_t groups = 1;
  uint32_t extra_rows = 0, extra_columns = 0;  // added to a transposed convolution's output
};
struct Pooling {
  Window window;
};
struct Reduction {
  bool keep_dims = true;
};
struct Resizing {
  uint32_t height = 1, width = 1;
  bool align_corners = false;
};
struct Permutation {
  Shape order;
};
struct NewShape {
  Shape shape;  // one extent may be 0, to be inferred
};
struct Region {
  Shape offsets;
  Shape sizes;  // 0 takes the whole axis
};
struct Padding {
  Shape before, after;
  float fill = 0;
};
struct Axis {
  uint32_t index = 0;
};

struct Norm {
  float epsilon = 1e-6F;
};
struct Heads {
  uint32_t size = 64;
  uint32_t capacity = 2048;  // how many positions there are
};
struct Routing {
  uint32_t experts_per_token = 1;
  bool normalize = false;  // makes the chosen experts' shares add up to 1
};

using Attributes = std::variant<std::monostate, Slope, Product, Convolution, Pooling, Reduction, Resizing, Permutation,
                                NewShape, Region, Padding, Axis, Norm, Heads, Routing>;

// Operators of one family share their type rules.
enum class Family { kElementwise, kConvert, kWeighted, kMatmul, kFloat, kPool, kArgMax, kMove, kDecoder };

struct OpFacts {
  Op op;
  std::string_view name;
  Family family;
  uint8_t min_inputs = 1, max_inputs = 1;
  Attributes attributes;  // of the kind that the operator takes
  bool takes_limits = false;
};

const OpFacts& FactsOf(Op op);
inline std::string_view ToString(Op op) { return FactsOf(op).name; }

// Where the inputs that an engine may pack begin.
constexpr size_t FirstWeightInput(Op op) { return op == Op::kRoutedExperts ? 2 : 1; }

}  // namespace tare
