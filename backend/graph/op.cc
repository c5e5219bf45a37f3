#include "backend/graph/op.h"

#include "backend/graph/rules.h"

namespace tare {
namespace {

constexpr bool kLimits = true;

constexpr OpForm Other(uint8_t inputs, ShapeRule& shape, ExtentRule& extents = extents::Same) {
  return {OpClass::kOther, inputs, inputs, shape, extents};
}
constexpr OpForm Move(ShapeRule& shape, ExtentRule& extents) { return {OpClass::kMove, 1, 1, shape, extents}; }

constexpr OpForm kUnary = {OpClass::kElementwise, 1, 1, shapes::Same, extents::Same};
constexpr OpForm kBinary = {OpClass::kElementwise, 2, 2, shapes::Broadcast, extents::Broadcast};
constexpr OpForm kTernary = {OpClass::kElementwise, 3, 3, shapes::Broadcast, extents::Broadcast};
constexpr OpForm kDense = {OpClass::kWeighted, 2, 3, shapes::Linear, extents::Linear};
constexpr OpForm kConvolving = {OpClass::kWeighted, 2, 3, shapes::Convolution, extents::Convolution};
constexpr OpForm kPooling = Other(1, shapes::Pool, extents::Pool);
constexpr OpForm kReducing = Other(1, shapes::Reduce, extents::Reduce);
constexpr OpForm kAttending = {OpClass::kOther, 3, 4 + AttentionParams::kMaxMasks, shapes::TiledAttention,
                               extents::TiledAttention};

constexpr OpTraits kOpTraits[] = {
    {Op::kAbs, "abs", kUnary, types::WideArithmetic},
    {Op::kApproxGelu, "approx_gelu", kUnary, types::Arithmetic},
    {Op::kCeil, "ceil", kUnary, types::WideArithmetic},
    {Op::kClamp, "clamp", kUnary, types::Arithmetic, {}, kLimits},
    {Op::kCos, "cos", kUnary, types::WideArithmetic},
    {Op::kElu, "elu", kUnary, types::Arithmetic, Slope()},
    {Op::kExp, "exp", kUnary, types::WideArithmetic},
    {Op::kFloor, "floor", kUnary, types::WideArithmetic},
    {Op::kGelu, "gelu", kUnary, types::Arithmetic},
    {Op::kHardSwish, "hardswish", kUnary, types::Arithmetic},
    {Op::kLeakyRelu, "leaky_relu", kUnary, types::Arithmetic, Slope()},
    {Op::kLog, "log", kUnary, types::WideArithmetic},
    {Op::kNegate, "negate", kUnary, types::WideArithmetic},
    {Op::kRsqrt, "rsqrt", kUnary, types::Arithmetic},
    {Op::kSigmoid, "sigmoid", kUnary, types::WideArithmetic},
    {Op::kSin, "sin", kUnary, types::WideArithmetic},
    {Op::kSqrt, "sqrt", kUnary, types::WideArithmetic},
    {Op::kSquare, "square", kUnary, types::Arithmetic},
    {Op::kTanh, "tanh", kUnary, types::WideArithmetic},
    {Op::kConvert, "convert", Other(1, shapes::Same), types::Convert},
    {Op::kSoftmax, "softmax", Other(1, shapes::Same), types::Floats},
    {Op::kAdd, "add", kBinary, types::WideArithmetic, {}, kLimits},
    {Op::kDivide, "divide", kBinary, types::WideArithmetic, {}, kLimits},
    {Op::kMaximum, "maximum", kBinary, types::WideArithmetic},
    {Op::kMinimum, "minimum", kBinary, types::WideArithmetic},
    {Op::kMultiply, "multiply", kBinary, types::WideArithmetic, {}, kLimits},
    {Op::kPrelu, "prelu", kBinary, types::Arithmetic},
    {Op::kSubtract, "subtract", kBinary, types::WideArithmetic, {}, kLimits},
    {Op::kLinear, "linear", kDense, types::Weighted, Product(), kLimits},
    {Op::kConv, "conv", kConvolving, types::Weighted, Convolution(), kLimits},
    {Op::kDepthwiseConv, "depthwise_conv", kConvolving, types::Weighted, Convolution(), kLimits},
    {Op::kTransposedConv, "transposed_conv", kConvolving, types::Weighted, Convolution(), kLimits},
    {Op::kBatchMatmul, "batch_matmul", Other(2, shapes::Matmul, extents::Matmul), types::Matmul, Product()},
    {Op::kAttention, "attention", Other(5, shapes::Attention, extents::Attention), types::Floats},
    {Op::kAveragePool, "average_pool", kPooling, types::Pool, Pooling(), kLimits},
    {Op::kMaxPool, "max_pool", kPooling, types::Pool, Pooling(), kLimits},
    {Op::kArgMaxPool, "argmax_pool", kPooling, types::ArgMaxPool, Pooling()},
    {Op::kGlobalAveragePool, "global_average_pool", Other(1, shapes::GlobalPool, extents::GlobalPool), types::Pool,
     Reduction(), kLimits},
    {Op::kResizeBilinear, "resize_bilinear", Other(1, shapes::Resize, extents::Resize), types::Pool, Resizing()},
    {Op::kCopy, "copy", Move(shapes::Same, extents::Same), types::Relabel},
    {Op::kReshape, "reshape", Move(shapes::Reshape, extents::Reshape), types::Relabel, NewShape()},
    {Op::kTranspose, "transpose", Move(shapes::Transpose, extents::Transpose), types::Move, Permutation()},
    {Op::kSlice, "slice", Move(shapes::Slice, extents::Slice), types::Move, Region()},
    {Op::kPad, "pad", Move(shapes::Pad, extents::Pad), types::Move, Padding()},
    {Op::kConcat, "concat", {OpClass::kMove, 2, 5, shapes::Concat, extents::Concat}, types::Pick, Axis()},
    {Op::kGather, "gather", Other(2, shapes::Gather, extents::Gather), types::Gather},
    {Op::kRmsNorm, "rms_norm", Other(2, shapes::RmsNorm), types::Fp32, Norm()},
    {Op::kRotaryTable, "rotary_table", Other(2, shapes::RotaryTable, extents::RotaryTable), types::RotaryTable},
    {Op::kRotary, "rotary", Other(2, shapes::Rotary), types::Fp32},
    {Op::kCachedAttention, "cached_attention", Other(4, shapes::CachedAttention), types::CachedAttention, Heads()},
    {Op::kSwiglu, "swiglu", Other(2, shapes::Swiglu), types::Fp32},
    {Op::kRoutedExperts, "routed_experts", Other(5, shapes::Experts), types::Experts, Routing()},
    {Op::kAcos, "acos", kUnary, types::WideFloats},
    {Op::kAcosh, "acosh", kUnary, types::WideFloats},
    {Op::kAsin, "asin", kUnary, types::WideFloats},
    {Op::kAsinh, "asinh", kUnary, types::WideFloats},
    {Op::kAtan, "atan", kUnary, types::WideFloats},
    {Op::kAtanh, "atanh", kUnary, types::WideFloats},
    {Op::kCosh, "cosh", kUnary, types::WideFloats},
    {Op::kErf, "erf", kUnary, types::WideFloats},
    {Op::kExpm1, "expm1", kUnary, types::WideFloats},
    {Op::kLog1p, "log1p", kUnary, types::WideFloats},
    {Op::kRound, "round", kUnary, types::WideFloats},
    {Op::kSinh, "sinh", kUnary, types::WideFloats},
    {Op::kTan, "tan", kUnary, types::WideFloats},
    {Op::kTrunc, "trunc", kUnary, types::WideFloats},
    {Op::kSilu, "silu", kUnary, types::Fp32},
    {Op::kCast, "cast", kUnary, types::Cast},
    {Op::kAtan2, "atan2", kBinary, types::WideFloats},
    {Op::kPower, "power", kBinary, types::WideArithmetic},
    {Op::kFmod, "fmod", kBinary, types::WideArithmetic},
    {Op::kBitAnd, "bit_and", kBinary, types::Bits},
    {Op::kBitOr, "bit_or", kBinary, types::Bits},
    {Op::kBitXor, "bit_xor", kBinary, types::Bits},
    {Op::kShiftLeft, "shift_left", kBinary, types::Bits},
    {Op::kShiftRight, "shift_right", kBinary, types::Bits},
    {Op::kEqual, "equal", kBinary, types::Comparison},
    {Op::kLess, "less", kBinary, types::Comparison},
    {Op::kLessOrEqual, "less_or_equal", kBinary, types::Comparison},
    {Op::kSelect, "select", kTernary, types::Select},
    {Op::kReduceSum, "reduce_sum", kReducing, types::Reduce, Axis()},
    {Op::kReduceMean, "reduce_mean", kReducing, types::WideFloats, Axis()},
    {Op::kReduceProduct, "reduce_product", kReducing, types::Reduce, Axis()},
    {Op::kReduceMax, "reduce_max", kReducing, types::Reduce, Axis()},
    {Op::kReduceMin, "reduce_min", kReducing, types::Reduce, Axis()},
    {Op::kArgMax, "argmax", kReducing, types::Indices, Axis()},
    {Op::kArgMin, "argmin", kReducing, types::Indices, Axis()},
    {Op::kCumulativeSum, "cumulative_sum", Other(1, shapes::AlongAxis), types::Reduce, Axis()},
    {Op::kArgSort, "argsort", Other(1, shapes::Same), types::Indices, Ordering()},
    {Op::kRange, "range", Other(0, shapes::Range, extents::Range), types::Indices, RangeParams()},
    {Op::kView, "view", Move(shapes::View, extents::View), types::Pick, NewExtents()},
    {Op::kStridedCopy, "strided_copy", Move(shapes::Strided, extents::Strided), types::Pick, Strided()},
    {Op::kStridedView, "strided_view", Move(shapes::Strided, extents::Strided), types::Pick, Strided()},
    {Op::kTake, "take", Other(2, shapes::Take, extents::Take), types::Indexed, Indexing()},
    {Op::kPut, "put", Other(3, shapes::Put), types::Indexed, Indexing()},
    {Op::kWrapIndex, "wrap_index", Other(1, shapes::Same), types::Bits, IndexLimit()},
    {Op::kLayerNorm, "layer_norm", Other(3, shapes::LayerNorm), types::Fp32, Norm()},
    {Op::kRope, "rope", Other(3, shapes::Rope), types::Fp32, RopePairing()},
    {Op::kTiledAttention, "tiled_attention", kAttending, types::TiledAttention, AttentionParams()},
    {Op::kSlidingAttention, "sliding_attention", Other(4, shapes::CachedAttention), types::CachedAttention, Heads()},
    {Op::kShortConv, "short_conv", Other(3, shapes::ShortConv), types::ShortConv},
    {Op::kLengthSwitch, "length_switch", Other(3, shapes::LengthSwitch), types::LengthSwitch, LengthLimit()},
};

constexpr bool HasEveryOperatorInOrder() {
  for (size_t i = 0; i < std::size(kOpTraits); ++i) {
    if (static_cast<size_t>(kOpTraits[i].op) != i) return false;
  }
  return std::size(kOpTraits) == kOpCount;
}
static_assert(HasEveryOperatorInOrder());
static_assert(static_cast<size_t>(Op::kRoutedExperts) == 51, "files store these numbers");

}  // namespace

const OpTraits& TraitsOf(Op op) { return kOpTraits[static_cast<size_t>(op)]; }

}  // namespace tare
