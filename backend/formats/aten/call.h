// The operators between a program's payloads, each a table row that lowers it to the graph's own.
//
// A row reads the arguments of a call by their place in the operator's schema, and returns its results. It need not
// mind their types, memory order or declared shapes: binding a result converts those. Arithmetic is done in fp32, fp64
// or int64, as in PyTorch. A row may compute more than is wanted, since dead nodes are dropped, and need not be clever,
// since the passes simplify and fuse what it emits.
#pragma once

#include "backend/formats/method_values.h"

namespace tare::aten {

class Call;

struct Results {
  Results(Expr tensor) : tensors{tensor} {}
  Results(std::initializer_list<Expr> list) : tensors(list) {}
  Results(std::vector<Expr> list) : tensors(std::move(list)) {}
  Results(const Scalar& number) : scalar(number) {}

  std::vector<Expr> tensors;
  std::optional<Scalar> scalar;
};

struct Operator {
  std::string_view name;  // as in "aten::add.out"
  Results (*express)(Call& call);
};

// Null if there is no row for it.
const Operator* FindOperator(std::string_view name);

// The tables, a file for each.
std::span<const Operator> Pointwise(), Views(), Indexings(), Reductions(), Convolutions(), Resamplings(), Scalars(),
    Quantized(), Llama();

// The type in which arithmetic on `type` is done.
constexpr DataType Wide(DataType type) {
  return type == DataType::kFp64 ? type : IsFloat(type) ? DataType::kFp32 : DataType::kInt64;
}
inline Expr Widen(Expr x) { return Cast(x, Wide(x.type())); }

// An accessor that fails records the error in the editor, and returns a harmless value.
class Call {
 public:
  Call(MethodValues& values, const schema::pte::Call& call) : values_(values), call_(call) {}

  void Express(const Operator& op);

  GraphEditor& editor() const { return values_.editor(); }
  MethodValues& values() const { return values_; }
  // The argument's index among the method's values.
  int32_t index(size_t position) const;

  // False for None.
  bool has(size_t position) const { return stored(position).value_as_Null() == nullptr; }
  bool is_tensor(size_t position) const { return stored(position).value_as_Tensor() != nullptr; }
  Expr tensor(size_t position) const { return values_.Tensor(index(position)); }
  // A tensor or a number.
  Expr operand(size_t position) const { return is_tensor(position) ? tensor(position) : scalar(position).tensor; }
  Expr operand(size_t position, DataType type) const { return Cast(operand(position), type); }
  // As the type in which the result is computed.
  Expr wide(size_t position) const { return operand(position, Wide(result_type())); }
  std::vector<std::optional<Expr>> tensors(size_t position) const;

  Scalar scalar(size_t position) const { return values_.ScalarAt(index(position)); }
  Size size(size_t position) const { return SizeAt(index(position)); }
  // Empty for None.
  std::vector<Size> sizes(size_t position) const;
  Extents extents(size_t position) const { return Extents::Of(sizes(position)); }

  // These must be fixed at export.
  int64_t integer(size_t position) const { return Fixed(size(position)); }
  bool flag(size_t position) const { return integer(position) != 0; }
  double real(size_t position) const;
  std::vector<double> reals(size_t position) const;
  std::string_view text(size_t position) const;
  int64_t Fixed(Size size) const;
  // Counted from the front.
  size_t axis(size_t position, size_t rank) const { return Axis(size(position), rank); }
  size_t Axis(Size axis, size_t rank) const;

  DataType result_type(size_t result = 0) const;
  size_t result_count() const { return ResultIndices().size(); }

  Expr Number(double number, DataType type) const { return {editor(), editor().Literal(number, type), true}; }
  // Checked when the sizes are known.
  void RequireEqual(Size a, Size b) const { editor().graph().sizes->RequireEqual(a, b, editor().number()); }
  void RequireAtMost(Size a, Size b) const { RequireEqual(Larger(a, b), b); }
  // Returns `holds`.
  bool Require(bool holds, const char* complaint) const;
  // For a row that gives up.
  Expr Refuse(const char* reason) const;

 private:
  const schema::pte::Value& stored(size_t position) const { return values_.stored(index(position)); }
  Size SizeAt(int64_t index) const;
  std::vector<int32_t> ResultIndices() const;

  MethodValues& values_;
  const schema::pte::Call& call_;
};

// Shared by several tables.

// A slice of one axis with Python's rules, from the arguments at `first`: start, end and step. The start is counted
// from the front, and is left out if only a run reveals it.
struct SliceRange {
  std::optional<Size> start;
  Size count, step;
  Expr positions;
};
SliceRange SliceRangeOf(const Call& call, size_t first, Size extent);

// Negative amounts cut.
Expr PadAxis(Expr x, size_t axis, Size before, Size after, Expr fill);
// Checks indices against an extent, and counts those below 0 from the end if that is allowed.
Expr CheckedIndices(Expr indices, Size extent, bool from_end = true);
// For each element of x, how many of the boundaries lie below it, or not above it.
Expr CountBoundaries(Expr x, Expr boundaries, bool count_equal);
// Those axes stay, as 1. `axes` has a bit for each.
Expr ReduceAxes(Op op, Expr x, uint32_t axes);
Expr MatrixProduct(Expr a, Expr b);
inline Expr Clamp(Expr x, double least, double most) { return Minimum(Maximum(x, x.Like(least)), x.Like(most)); }

}  // namespace tare::aten
