#pragma once

// Tensor algebra over a GraphEditor, in which readers and passes say one operator in terms of others.
// Operands of arithmetic have one type, and a plain number takes the type of the tensor beside it.

#include "backend/graph/editor.h"

namespace tare {

// A value, as a tensor that may have rank 0.
class Expr {
 public:
  Expr(GraphEditor& editor, ValueId id, bool is_scalar = false) : editor_(&editor), id_(id), is_scalar_(is_scalar) {}

  GraphEditor& editor() const { return *editor_; }
  ValueId id() const { return id_; }
  DataType type() const { return editor_->type(id_); }
  Extents shape() const { return is_scalar_ ? Extents() : editor_->extents(id_); }
  size_t rank() const { return shape().size(); }
  Size extent(size_t axis) const { return editor_->extents(id_)[axis]; }
  Size count() const { return ElementCount(shape()); }

  // A scalar of this one's type.
  Expr Like(double number) const { return {*editor_, editor_->Literal(number, type()), true}; }

 private:
  GraphEditor* editor_;
  ValueId id_;
  bool is_scalar_;
};

// The result has rank 0 if all inputs have, and the first one's type unless another is named.
Expr Apply(Op op, std::initializer_list<Expr> inputs, const Attributes& attributes = {},
           std::optional<DataType> type = {});

inline Expr operator+(Expr a, Expr b) { return Apply(Op::kAdd, {a, b}); }
inline Expr operator-(Expr a, Expr b) { return Apply(Op::kSubtract, {a, b}); }
inline Expr operator*(Expr a, Expr b) { return Apply(Op::kMultiply, {a, b}); }
inline Expr operator/(Expr a, Expr b) { return Apply(Op::kDivide, {a, b}); }
inline Expr operator+(Expr a, double b) { return a + a.Like(b); }
inline Expr operator-(Expr a, double b) { return a - a.Like(b); }
inline Expr operator*(Expr a, double b) { return a * a.Like(b); }
inline Expr operator/(Expr a, double b) { return a / a.Like(b); }
inline Expr operator-(double a, Expr b) { return b.Like(a) - b; }
inline Expr operator/(double a, Expr b) { return b.Like(a) / b; }
inline Expr Maximum(Expr a, Expr b) { return Apply(Op::kMaximum, {a, b}); }
inline Expr Minimum(Expr a, Expr b) { return Apply(Op::kMinimum, {a, b}); }
inline Expr Equal(Expr a, Expr b) { return Apply(Op::kEqual, {a, b}, {}, DataType::kBool); }
inline Expr Less(Expr a, Expr b) { return Apply(Op::kLess, {a, b}, {}, DataType::kBool); }
inline Expr LessOrEqual(Expr a, Expr b) { return Apply(Op::kLessOrEqual, {a, b}, {}, DataType::kBool); }
inline Expr Not(Expr x) { return Equal(x, x.Like(0)); }
inline Expr Where(Expr condition, Expr a, Expr b) { return Apply(Op::kSelect, {condition, a, b}, {}, a.type()); }

Expr Cast(Expr x, DataType type);

// int64 start, start + step, ...
Expr Range(GraphEditor& editor, Size count, Size start = 0, Size step = 1);
// A size as a scalar.
Expr ScalarOf(GraphEditor& editor, Size size, DataType type = DataType::kInt64);

Expr Rearrange(Expr x, const Layout& layout, const Extents& shape);
Expr Reshape(Expr x, const Extents& shape);
inline Expr Flatten(Expr x) { return Reshape(x, {x.count()}); }
// Merges the axes in [first, end), or makes a new axis of 1 if there are none.
Expr MergeAxes(Expr x, size_t first, size_t end);
// Adds axes of 1 around a vector, so that it broadcasts along `axis` of `rank`.
Expr AlongAxis(Expr vector, size_t axis, size_t rank);
Expr Expand(Expr x, const Extents& shape);
// False if an axis is 1 at some input shapes and broadcasts there, which no one layout can express.
bool CanExpand(Expr x, const Extents& shape);
Expr Transpose(Expr x, const Shape& order);
Expr SwapAxes(Expr x, size_t a, size_t b);
// `count` positions along an axis, all of which must lie inside it.
Expr Slice(Expr x, size_t axis, Size start, Size count, Size step = 1);
Expr Concatenate(std::vector<Expr> parts, size_t axis);

// The axis takes the shape of `indices`.
Expr Take(Expr x, size_t axis, Expr indices);
// `values` broadcast to what Take would give.
Expr Put(Expr x, size_t axis, Expr indices, Expr values, bool accumulate = false);
// The axis stays, as 1.
Expr Reduce(Op op, Expr x, size_t axis);

}  // namespace tare
