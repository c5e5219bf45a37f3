// The operators of Tare's graph.
//
// They are few, so that each can have a kernel worth tuning: a reader lowers the rest to them, and fusion puts
// together again what exporters take apart. An operator is a row in op.cc, which names its rules, and a row in the
// table of each engine that has a kernel for it.
#pragma once

#include <cstdint>
#include <string_view>
#include <variant>

#include "backend/graph/layout.h"

namespace tare {

enum class Op : uint16_t {
  // These numbers are stored in .tare files. Images are NHWC.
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
  kRotaryTable,      // (positions, frequencies [D / 2]) -> [T, D]: RoPE's cosines, then its sines
  kRotary,           // (x [T, heads * D], table [T, D]): RoPE that pairs element i of a head with i + D / 2
  kCachedAttention,  // (query, key, value, positions): causal, over a KV cache
  kSwiglu,           // (gate, up)
  kRoutedExperts,    // (x [T, H], router logits [T, E], gate [E * I, H], up [E * I, H], down [E * H, I])

  // These come from ExecuTorch programs and from passes, and no file holds them. (x), as in C's <math.h>
  kAcos,
  kAcosh,
  kAsin,
  kAsinh,
  kAtan,
  kAtanh,
  kCosh,
  kErf,
  kExpm1,
  kLog1p,
  kRound,  // ties to even
  kSinh,
  kTan,
  kTrunc,
  kSilu,
  kCast,  // to the output's type, heeding no scale
  // (a, b), broadcast against each other
  kAtan2,
  kPower,
  kFmod,  // with the sign of a
  kBitAnd,
  kBitOr,
  kBitXor,
  kShiftLeft,
  kShiftRight,
  kEqual,  // these three give bool
  kLess,
  kLessOrEqual,
  kSelect,  // (condition, where true, where false), broadcast
  // (x), along one axis, which becomes 1
  kReduceSum,
  kReduceMean,
  kReduceProduct,
  kReduceMax,
  kReduceMin,
  kArgMax,  // these two give int64
  kArgMin,
  // (x), along one axis
  kCumulativeSum,
  kArgSort,  // the last axis; int64
  // () -> int64 [count]
  kRange,
  // (x), whose elements are picked but not changed
  kView,         // all of them, in order, under new extents
  kStridedCopy,  // those that a layout visits
  kStridedView,  // the same, left where they are for a reader that follows the layout itself
  // Indices are int64, and one out of range is an error.
  kTake,       // (x, indices [J]): the axis becomes J
  kPut,        // (x, indices [J], values): x with those slices replaced
  kWrapIndex,  // (indices): those below 0 count from the end
  // In fp32, along the last axis
  kLayerNorm,  // (x, weights [n], bias [n])
  kRope,       // (x, cosines, sines): tables are broadcast, and have an entry for each element or for each pair
  // (query [N, T, D], key [N, S, D], value [N, S, E], the first query's position if it matters, masks [N, T, S]...)
  //   -> [N / heads, T, heads, E]
  kTiledAttention,

  // More of a decoder. These numbers are stored in .tare files too.
  kSlidingAttention = 99,  // as kCachedAttention, over a window of the latest keys
  kShortConv,     // (x [T, C], weights [taps, C], positions): causal and by channel, over earlier runs' tokens too
  kLengthSwitch,  // (short, long, positions): the second once the sequence is past a limit
};
inline constexpr size_t kOpCount = static_cast<size_t>(Op::kLengthSwitch) + 1;

// Whether a .tare file can hold it.
constexpr bool IsStored(Op op) {
  return op <= Op::kRoutedExperts || (op >= Op::kSlidingAttention && static_cast<size_t>(op) < kOpCount);
}
// Whether it keeps something of earlier runs' tokens.
constexpr bool KeepsState(Op op) {
  return op == Op::kCachedAttention || op == Op::kSlidingAttention || op == Op::kShortConv || op == Op::kLengthSwitch;
}

inline constexpr size_t kMaxConvTaps = 64;

#define TARE_COMPARABLE(Type) friend bool operator==(const Type&, const Type&) = default

struct Window {
  uint32_t height = 1, width = 1;
  uint32_t stride_y = 1, stride_x = 1;
  uint32_t dilation_y = 1, dilation_x = 1;
  uint32_t pad_top = 0, pad_right = 0, pad_bottom = 0, pad_left = 0;
  TARE_COMPARABLE(Window);
};

struct Slope {
  float value = 1;
  TARE_COMPARABLE(Slope);
};
struct Product {
  bool transposed = false;
  TARE_COMPARABLE(Product);
};
struct Convolution {
  Window window;
  uint32_t groups = 1;
  uint32_t extra_rows = 0, extra_columns = 0;  // added to a transposed convolution's output
  TARE_COMPARABLE(Convolution);
};
struct Pooling {
  Window window;
  TARE_COMPARABLE(Pooling);
};
struct Reduction {
  bool keep_dims = true;
  TARE_COMPARABLE(Reduction);
};
struct Resizing {
  uint32_t height = 1, width = 1;
  bool align_corners = false;
  TARE_COMPARABLE(Resizing);
};
struct Permutation {
  Shape order;
  TARE_COMPARABLE(Permutation);
};
struct NewShape {
  Shape shape;  // one extent may be 0, to be inferred
  TARE_COMPARABLE(NewShape);
};
struct Region {
  Shape offsets;
  Shape sizes;  // 0 takes the whole axis
  TARE_COMPARABLE(Region);
};
struct Padding {
  Shape before, after;
  float fill = 0;
  TARE_COMPARABLE(Padding);
};
struct Axis {
  uint32_t index = 0;
  TARE_COMPARABLE(Axis);
};

struct Norm {
  float epsilon = 1e-6F;
  TARE_COMPARABLE(Norm);
};
struct Heads {
  uint32_t size = 64;
  uint32_t capacity = 2048;  // how many positions there are
  uint32_t window = 0;       // how many keys a token sees, its own included. Only kSlidingAttention has one
  TARE_COMPARABLE(Heads);
};
struct LengthLimit {
  uint32_t tokens = 0;
  TARE_COMPARABLE(LengthLimit);
};
struct Routing {
  uint32_t experts_per_token = 1;
  bool normalize = false;  // makes the chosen experts' weights add up to 1
  TARE_COMPARABLE(Routing);
};

struct Ordering {
  bool descending = false;
  TARE_COMPARABLE(Ordering);
};
struct RangeParams {
  Size start, step = 1, count;
  TARE_COMPARABLE(RangeParams);
};
struct NewExtents {
  Extents extents;
  TARE_COMPARABLE(NewExtents);
};
struct Strided {
  Layout layout;
  Extents extents;
  TARE_COMPARABLE(Strided);
};
struct Indexing {
  uint32_t axis = 0;
  bool accumulate = false;  // kPut adds to what is there
  TARE_COMPARABLE(Indexing);
};
struct IndexLimit {
  Size extent;
  bool from_end = true;  // false: an index below 0 is an error
  TARE_COMPARABLE(IndexLimit);
};
struct RopePairing {
  bool interleaved = false;  // neighbours rotate together, and not halves
  TARE_COMPARABLE(RopePairing);
};
struct AttentionParams {
  static constexpr size_t kMaxMasks = 3;
  // Which keys query t sees, where p is the first query's position.
  enum class Reach : uint8_t { kAll, kFilled /* below p + T */, kCausal /* up to p + t */ };

  float scale = 1;
  uint32_t heads = 1;
  Reach reach = Reach::kAll;
  bool zero_masked_rows = false;  // a query that sees no key gives zeros, and not NaN
  uint8_t replacing_masks = 0;    // bit i: where mask i is not 0 it stands in for the score, and is not added

  size_t first_mask() const { return reach == Reach::kAll ? 3 : 4; }
  TARE_COMPARABLE(AttentionParams);
};

#undef TARE_COMPARABLE

using Attributes = std::variant<std::monostate, Slope, Product, Convolution, Pooling, Reduction, Resizing, Permutation,
                                NewShape, Region, Padding, Axis, Norm, Heads, Routing, Ordering, RangeParams,
                                NewExtents, Strided, Indexing, IndexLimit, RopePairing, AttentionParams, LengthLimit>;

struct Graph;
struct Node;
class NodeShapes;
class NodeExtents;

// Whether an operator takes a node's types, and what else must hold of its operands at every shape.
using TypeRule = Status(const Graph& graph, const Node& node);
// The output's shape at one run's shapes, or why the inputs do not fit. Kernels trust what passes.
using ShapeRule = Result<Shape>(const NodeShapes& in);
// The output's shape at all shapes, wherever the ShapeRule passes. Passes reason with it.
using ExtentRule = Extents(const NodeExtents& in);

// What passes and engines may assume of an operator without naming it.
enum class OpClass : uint8_t {
  kElementwise,  // each output element comes from the same element of each input
  kWeighted,     // (x, weights, optional bias)
  kMove,         // elements change place, and nothing else
  kOther,
};

// What operators of one form have in common. A rule cannot be left out.
struct OpForm {
  OpClass op_class;
  uint8_t min_inputs, max_inputs;
  ShapeRule& shape;
  ExtentRule& extents;
};

struct OpTraits {
  Op op;
  std::string_view name;
  OpForm form;
  TypeRule& types;
  Attributes attributes;  // of the kind that the operator takes
  bool takes_limits = false;
};

const OpTraits& TraitsOf(Op op);
inline OpClass ClassOf(Op op) { return TraitsOf(op).form.op_class; }
inline std::string_view ToString(Op op) { return TraitsOf(op).name; }

// Where the inputs that an engine may pack begin.
constexpr size_t FirstWeightInput(Op op) { return op == Op::kRoutedExperts ? 2 : 1; }

// Whether the output may be the input's own memory.
constexpr bool AliasesInput(Op op) {
  return op == Op::kCopy || op == Op::kReshape || op == Op::kView || op == Op::kStridedView;
}

}  // namespace tare
