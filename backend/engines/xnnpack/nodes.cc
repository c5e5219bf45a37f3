#include "backend/engines/xnnpack/nodes.h"

// The calls that every supported XNNPACK has are deprecated in some of them.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace tare::xnnpack {
namespace {

using Ids = std::span<const uint32_t>;

constexpr std::pair<Op, xnn_unary_operator> kUnaryOperators[] = {
    {Op::kAbs, xnn_unary_abs},
    {Op::kCeil, xnn_unary_ceiling},
    {Op::kClamp, xnn_unary_clamp},
    {Op::kConvert, xnn_unary_convert},
    {Op::kCos, xnn_unary_cosine},
    {Op::kElu, xnn_unary_elu},
    {Op::kExp, xnn_unary_exp},
    {Op::kFloor, xnn_unary_floor},
    {Op::kGelu, xnn_unary_gelu},
    {Op::kHardSwish, xnn_unary_hardswish},
    {Op::kLeakyRelu, xnn_unary_leaky_relu},
    {Op::kLog, xnn_unary_log},
    {Op::kNegate, xnn_unary_negate},
    {Op::kRsqrt, xnn_unary_reciprocal_square_root},
    {Op::kSigmoid, xnn_unary_sigmoid},
    {Op::kSin, xnn_unary_sine},
    {Op::kSqrt, xnn_unary_square_root},
    {Op::kSquare, xnn_unary_square},
    {Op::kTanh, xnn_unary_tanh},
};

constexpr std::pair<Op, xnn_binary_operator> kBinaryOperators[] = {
    {Op::kAdd, xnn_binary_add},           {Op::kDivide, xnn_binary_divide},     {Op::kMaximum, xnn_binary_maximum},
    {Op::kMinimum, xnn_binary_minimum},   {Op::kMultiply, xnn_binary_multiply}, {Op::kPrelu, xnn_binary_prelu},
    {Op::kSubtract, xnn_binary_subtract},
};

xnn_status DefineElementwise(xnn_subgraph_t subgraph, const Node& node, Ids in, uint32_t out) {
  for (const auto& [op, unary] : kUnaryOperators) {
    if (op != node.op) continue;
    xnn_unary_params params{};
    if (op == Op::kClamp) params.clamp = {node.limits.min, node.limits.max};
    if (op == Op::kElu) params.elu = {node.get<Slope>().value};
    if (op == Op::kLeakyRelu) params.leaky_relu = {node.get<Slope>().value};
    return xnn_define_unary(subgraph, unary, &params, in[0], out, 0);
  }
  for (const auto& [op, binary] : kBinaryOperators) {
    if (op != node.op) continue;
    const xnn_binary_params params{node.limits.min, node.limits.max};
    return xnn_define_binary(subgraph, binary, node.limits == Limits() ? nullptr : &params, in[0], in[1], out, 0);
  }
  return xnn_status_unsupported_parameter;
}

uint32_t BiasOf(Ids in) { return in.size() > 2 ? in[2] : XNN_INVALID_VALUE_ID; }

// XNNPACK's own depthwise node packs its weights without asking the cache, so it becomes a grouped convolution,
// which runs the same kernel.
xnn_status DefineConvolution(xnn_subgraph_t subgraph, const Shape& weights, const Node& node, Ids in, uint32_t out) {
  const auto& conv = node.get<Convolution>();
  const Window& w = conv.window;
  const bool depthwise = node.op == Op::kDepthwiseConv;
  const size_t group_inputs = weights[depthwise ? 0 : 3];
  const size_t group_outputs = weights[depthwise ? 3 : 0] / conv.groups;
  if (node.op == Op::kTransposedConv) {
    return xnn_define_deconvolution_2d(subgraph, w.pad_top, w.pad_right, w.pad_bottom, w.pad_left, conv.extra_rows,
                                       conv.extra_columns, w.height, w.width, w.stride_y, w.stride_x, w.dilation_y,
                                       w.dilation_x, conv.groups, group_inputs, group_outputs, node.limits.min,
                                       node.limits.max, in[0], in[1], BiasOf(in), out, 0);
  }
  return xnn_define_convolution_2d(subgraph, w.pad_top, w.pad_right, w.pad_bottom, w.pad_left, w.height, w.width,
                                   w.stride_y, w.stride_x, w.dilation_y, w.dilation_x, conv.groups, group_inputs,
                                   group_outputs, node.limits.min, node.limits.max, in[0], in[1], BiasOf(in), out, 0);
}

xnn_status DefinePool(xnn_subgraph_t subgraph, const Node& node, uint32_t in, Ids out) {
  const Window& w = node.get<Pooling>().window;
  if (node.op == Op::kAveragePool) {
    return xnn_define_average_pooling_2d(subgraph, w.pad_top, w.pad_right, w.pad_bottom, w.pad_left, w.height, w.width,
                                         w.stride_y, w.stride_x, node.limits.min, node.limits.max, in, out[0], 0);
  }
  if (node.op == Op::kMaxPool) {
    return xnn_define_max_pooling_2d(subgraph, w.pad_top, w.pad_right, w.pad_bottom, w.pad_left, w.height, w.width,
                                     w.stride_y, w.stride_x, w.dilation_y, w.dilation_x, node.limits.min,
                                     node.limits.max, in, out[0], 0);
  }
  return xnn_define_argmax_pooling_2d(subgraph, w.pad_top, w.pad_right, w.pad_bottom, w.pad_left, w.height, w.width, in,
                                      out[0], out[1], 0);
}

xnn_status DefineConcat(xnn_subgraph_t subgraph, int32_t axis, Ids in, uint32_t out) {
  switch (in.size()) {
    case 2:
      return xnn_define_concatenate2(subgraph, axis, in[0], in[1], out, 0);
    case 3:
      return xnn_define_concatenate3(subgraph, axis, in[0], in[1], in[2], out, 0);
    case 4:
      return xnn_define_concatenate4(subgraph, axis, in[0], in[1], in[2], in[3], out, 0);
    default:
      return xnn_define_concatenate5(subgraph, axis, in[0], in[1], in[2], in[3], in[4], out, 0);
  }
}

}  // namespace

bool IsElementwiseOperator(Op op) {
  const auto lists = [op](const auto& table) {
    return std::ranges::any_of(table, [op](auto row) { return row.first == op; });
  };
  return lists(kUnaryOperators) || lists(kBinaryOperators);
}

xnn_status DefineOperator(xnn_subgraph_t subgraph, const Graph& graph, const Node& node, Ids inputs, Ids outputs) {
  const uint32_t in = inputs[0];
  const uint32_t out = outputs[0];
  switch (node.op) {
    case Op::kLinear:
      return xnn_define_fully_connected(subgraph, node.limits.min, node.limits.max, in, inputs[1], BiasOf(inputs), out,
                                        node.get<Product>().transposed ? XNN_FLAG_TRANSPOSE_WEIGHTS : 0);
    case Op::kBatchMatmul:
      return xnn_define_batch_matrix_multiply(subgraph, in, inputs[1], out,
                                              node.get<Product>().transposed ? XNN_FLAG_TRANSPOSE_B : 0);
    case Op::kConv:
    case Op::kDepthwiseConv:
    case Op::kTransposedConv:
      return DefineConvolution(subgraph, graph.input(node, 1).shape, node, inputs, out);
    case Op::kAveragePool:
    case Op::kMaxPool:
    case Op::kArgMaxPool:
      return DefinePool(subgraph, node, in, outputs);
    case Op::kGlobalAveragePool:
      return xnn_define_global_average_pooling_2d(subgraph, node.limits.min, node.limits.max, in, out,
                                                  node.get<Reduction>().keep_dims ? XNN_FLAG_KEEP_DIMS : 0);
    case Op::kResizeBilinear: {
      const auto& size = node.get<Resizing>();
      return xnn_define_static_resize_bilinear_2d(subgraph, size.height, size.width, in, out,
                                                  size.align_corners ? XNN_FLAG_ALIGN_CORNERS : 0);
    }
    case Op::kSoftmax:
      return xnn_define_softmax(subgraph, in, out, 0);
    case Op::kCopy:
      return xnn_define_copy(subgraph, in, out, 0);
    case Op::kReshape: {
      const Shape& shape = node.get<NewShape>().shape;
      return xnn_define_static_reshape(subgraph, shape.rank(), shape.begin(), in, out, 0);
    }
    case Op::kTranspose: {
      const Shape& order = node.get<Permutation>().order;
      return xnn_define_static_transpose(subgraph, order.rank(), order.begin(), in, out, 0);
    }
    case Op::kSlice: {
      const auto& region = node.get<Region>();
      return xnn_define_static_slice(subgraph, region.sizes.rank(), region.offsets.begin(), region.sizes.begin(), in,
                                     out, 0);
    }
    case Op::kPad: {
      const auto& padding = node.get<Padding>();
      return xnn_define_static_constant_pad(subgraph, padding.before.begin(), padding.after.begin(), padding.fill, in,
                                            out, 0);
    }
    case Op::kConcat:
      return DefineConcat(subgraph, static_cast<int32_t>(node.get<Axis>().index), inputs, out);
    default:
      return DefineElementwise(subgraph, node, inputs, out);
  }
}

}  // namespace tare::xnnpack
