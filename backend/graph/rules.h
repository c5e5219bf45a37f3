#pragma once

// The rules that the rows of op.cc name.

#include <span>

#include "backend/graph/graph.h"

namespace tare {

// A node's inputs, as a ShapeRule sees them.
class NodeShapes {
 public:
  NodeShapes(const Node& of, std::span<const Shape> by_value, std::span<const int64_t> evaluated)
      : node(of), sizes(evaluated), shapes_(by_value) {}

  size_t size() const { return node.inputs.size(); }
  const Shape& operator[](size_t position) const { return shapes_[node.inputs[position]]; }

  const Node& node;
  const std::span<const int64_t> sizes;  // from SizeTable::Evaluate

 private:
  std::span<const Shape> shapes_;
};

// A node's inputs, as an ExtentRule sees them. Their ranks may be wrong, which only the ShapeRule reports.
class NodeExtents {
 public:
  NodeExtents(const Graph& graph, const Node& of) : node(of), graph_(graph) {}

  size_t size() const { return node.inputs.size(); }
  const Extents& operator[](size_t position) const { return graph_.input(node, position).extents; }

  void RequireEqual(Size a, Size b) const { graph_.sizes->RequireEqual(a, b, node.number); }
  Size Broadcast(Size a, Size b) const { return graph_.sizes->Broadcast(a, b, node.number); }

  const Node& node;

 private:
  const Graph& graph_;
};

namespace types {
TypeRule Arithmetic, WideArithmetic, Floats, WideFloats, Fp32, Bits, Comparison, Select, Convert, Cast, Weighted,
    Matmul, Pool, ArgMaxPool, Move, Relabel, Pick, Reduce, Indices, Indexed, Gather, RotaryTable, CachedAttention,
    Experts, TiledAttention, ShortConv, LengthSwitch;
}

namespace shapes {
ShapeRule Same, Broadcast, Linear, Convolution, Matmul, Attention, Pool, GlobalPool, Resize, Reshape, Transpose, Slice,
    Pad, Concat, Reduce, AlongAxis, Range, View, Strided, Take, Put;
// In transformer_rules.cc
ShapeRule Gather, RmsNorm, LayerNorm, RotaryTable, Rotary, Rope, Swiglu, CachedAttention, Experts, TiledAttention,
    ShortConv, LengthSwitch;
}  // namespace shapes

namespace extents {
ExtentRule Same, Broadcast, Linear, Convolution, Matmul, Attention, Pool, GlobalPool, Resize, Reshape, Transpose, Slice,
    Pad, Concat, Reduce, Range, View, Strided, Take, Gather, RotaryTable, TiledAttention;
}

// The error of a TypeRule, unless the types agree.
Status RequireTypes(bool agree, const Graph& graph, const Node& node);
// The error of a ShapeRule, unless the shapes fit.
Result<Shape> RequireFit(bool fits, const NodeShapes& in, const Shape& output);

}  // namespace tare
