#include "backend/graph/op.h"

namespace tare {
namespace {

using enum Op;
constexpr bool kLimits = true;

constexpr OpFacts Unary(Op op, std::string_view name, const Attributes& attributes = {}, bool limits = false) {
  return {op, name, Family::kElementwise, 1, 1, attributes, limits};
}

constexpr OpFacts Binary(Op op, std::string_view name, bool limits = false) {
  return {op, name, Family::kElementwise, 2, 2, {}, limits};
}

constexpr std::array<OpFacts, kOpCount> kOps = {{
    Unary(kAbs, "abs"),
    Unary(kApproxGelu, "approx_gelu"),
    Unary(kCeil, "ceil"),
    Unary(kClamp, "clamp", {}, kLimits),
    Unary(kCos, "cos"),
    Unary(kElu, "elu", Slope()),
    Unary(kExp, "exp"),
    Unary(kFloor, "floor"),
    Unary(kGelu, "gelu"),
    Unary(kHardSwish, "hardswish"),
    Unary(kLeakyRelu, "leaky_relu", Slope()),
    Unary(kLog, "log"),
    Unary(kNegate, "negate"),
    Unary(kRsqrt, "rsqrt"),
    Unary(kSigmoid, "sigmoid"),
    Unary(kSin, "sin"),
    Unary(kSqrt, "sqrt"),
    Unary(kSquare, "square"),
    Unary(kTanh, "tanh"),
    {kConvert, "convert", Family::kConvert},
    {kSoftmax, "softmax", Family::kFloat},
    Binary(kAdd, "add", kLimits),
    Binary(kDivide, "divide", kLimits),
    Binary(kMaximum, "maximum"),
    Binary(kMinimum, "minimum"),
    Binary(kMultiply, "multiply", kLimits),
    Binary(kPrelu, "prelu"),
    Binary(kSubtract, "subtract", kLimits),
    {kLinear, "linear", Family::kWeighted, 2, 3, Product(), kLimits},
    {kConv, "conv", Family::kWeighted, 2, 3, Convolution(), kLimits},
    {kDepthwiseConv, "depthwise_conv", Family::kWeighted, 2, 3, Convolution(), kLimits},
    {kTransposedConv, "transposed_conv", Family::kWeighted, 2, 3, Convolution(), kLimits},
    {kBatchMatmul, "batch_matmul", Family::kMatmul, 2, 2, Product()},
    {kAttention, "attention", Family::kFloat, 5, 5},
    {kAveragePool, "average_pool", Family::kPool, 1, 1, Pooling(), kLimits},
    {kMaxPool, "max_pool", Family::kPool, 1, 1, Pooling(), kLimits},
    {kArgMaxPool, "argmax_pool", Family::kArgMax, 1, 1, Pooling()},
    {kGlobalAveragePool, "global_average_pool", Family::kPool, 1, 1, Reduction(), kLimits},
    {kResizeBilinear, "resize_bilinear", Family::kPool, 1, 1, Resizing()},
    {kCopy, "copy", Family::kMove},
    {kReshape, "reshape", Family::kMove, 1, 1, NewShape()},
    {kTranspose, "transpose", Family::kMove, 1, 1, Permutation()},
    {kSlice, "slice", Family::kMove, 1, 1, Region()},
    {kPad, "pad", Family::kMove, 1, 1, Padding()},
    {kConcat, "concat", Family::kMove, 2, 5, Axis()},
    {kGather, "gather", Family::kDecoder, 2, 2},
    {kRmsNorm, "rms_norm", Family::kDecoder, 2, 2, Norm()},
    {kRotaryTable, "rotary_table", Family::kDecoder, 2, 2},
    {kRotary, "rotary", Family::kDecoder, 2, 2},
    {kCachedAttention, "cached_attention", Family::kDecoder, 4, 4, Heads()},
    {kSwiglu, "swiglu", Family::kDecoder, 2, 2},
    {kRoutedExperts, "routed_experts", Family::kDecoder, 5, 5, Routing()},
}};

constexpr bool IsInEnumOrder() {
  for (size_t i = 0; i < kOps.size(); ++i) {
    if (static_cast<size_t>(kOps[i].op) != i) return false;
  }
  return true;
}
static_assert(IsInEnumOrder());

}  // namespace

const OpFacts& FactsOf(Op op) { return kOps[static_cast<size_t>(op)]; }

}  // namespace tare
