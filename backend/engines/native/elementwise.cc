// Elementwise operators on any plain type: masks, positions, and the functions that XNNPACK lacks. Pieces of each
// operand are widened to int64_t or double, so an operator needs no code for each type.

#include <cmath>
#include <functional>

#include "backend/engines/native/parallel.h"
#include "backend/engines/native/steps.h"
#include "backend/graph/elements.h"

namespace tare::native {
namespace {

constexpr size_t kPiece = 256;
// A few microseconds of work.
constexpr size_t kElementwiseTaskValues = 8 << 10;
// The fixed cost of starting on a row, counted as values computed.
constexpr size_t kRowOverheadValues = 16;

template <typename Number>
using Pieces = std::array<std::array<Number, kPiece>, 3>;

// Leaves the results in the first piece.
template <typename Number>
using PieceKernel = void(Pieces<Number>& pieces, size_t count);

template <typename Function, typename Number>
void Map(Pieces<Number>& pieces, size_t count) {
  auto& [a, b, c] = pieces;
  for (size_t i = 0; i < count; ++i) {
    if constexpr (std::is_invocable_v<Function, Number>) {
      a[i] = Function()(a[i]);
    } else if constexpr (std::is_invocable_v<Function, Number, Number>) {
      a[i] = Function()(a[i], b[i]);
    } else {
      a[i] = Function()(a[i], b[i], c[i]);
    }
  }
}

template <double (*kFunction)(double)>
void MapLibrary(Pieces<double>& pieces, size_t count) {
  for (size_t i = 0; i < count; ++i) pieces[0][i] = kFunction(pieces[0][i]);
}

struct Elementwise {
  Op op;
  PieceKernel<double>* on_floats;
  PieceKernel<int64_t>* on_integers = nullptr;
};

template <typename OnFloats, typename OnIntegers>
constexpr Elementwise Both(Op op, OnFloats, OnIntegers) {
  return {op, Map<OnFloats, double>, Map<OnIntegers, int64_t>};
}
constexpr Elementwise Both(Op op, auto function) { return Both(op, function, function); }

template <typename Function>
constexpr Elementwise OnFloats(Op op, Function) {
  return {op, Map<Function, double>};
}

template <typename Function>
constexpr Elementwise OnIntegers(Op op, Function) {
  return {op, nullptr, Map<Function, int64_t>};
}

uint64_t IntegerPower(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t result = 1, square = base;
  for (uint64_t bits = exponent; bits != 0; bits >>= 1, square *= square) result *= (bits & 1) != 0 ? square : 1;
  return result;
}

// Integers wrap, as they do in PyTorch, so their arithmetic is unsigned. A zero divisor was refused before.
constexpr Elementwise kElementwise[] = {
    Both(Op::kCast, std::identity()),
    Both(Op::kSelect, [](auto condition, auto a, auto b) { return condition != 0 ? a : b; }),
    Both(Op::kAdd, std::plus<double>(), std::plus<uint64_t>()),
    Both(Op::kSubtract, std::minus<double>(), std::minus<uint64_t>()),
    Both(Op::kMultiply, std::multiplies<double>(), std::multiplies<uint64_t>()),
    Both(Op::kNegate, std::negate<double>(), std::negate<uint64_t>()),
    Both(Op::kDivide, std::divides<double>(),
         [](int64_t a, int64_t b) { return b == -1 ? 0 - uint64_t(a) : uint64_t(a / b); }),
    Both(
        Op::kFmod, [](double a, double b) { return std::fmod(a, b); },
        [](int64_t a, int64_t b) { return b == -1 ? 0 : a % b; }),
    Both(
        Op::kPower, [](double a, double b) { return std::pow(a, b); },
        [](int64_t a, int64_t b) { return IntegerPower(a, b); }),
    Both(
        Op::kAbs, [](double x) { return std::abs(x); },
        [](int64_t x) { return x < 0 ? 0 - uint64_t(x) : uint64_t(x); }),
    Both(Op::kMaximum, [](auto a, auto b) { return a > b || std::isnan(a) ? a : b; }),
    Both(Op::kMinimum, [](auto a, auto b) { return a < b || std::isnan(a) ? a : b; }),
    Both(Op::kEqual, std::equal_to()),
    Both(Op::kLess, std::less()),
    Both(Op::kLessOrEqual, std::less_equal()),
    OnIntegers(Op::kBitAnd, std::bit_and()),
    OnIntegers(Op::kBitOr, std::bit_or()),
    OnIntegers(Op::kBitXor, std::bit_xor()),
    OnIntegers(Op::kShiftLeft, [](uint64_t a, uint64_t b) { return b < 64 ? a << b : 0; }),
    OnIntegers(Op::kShiftRight, [](int64_t a, uint64_t b) { return a >> std::min<uint64_t>(b, 63); }),
    OnFloats(Op::kAtan2, [](double a, double b) { return std::atan2(a, b); }),
    OnFloats(Op::kRsqrt, [](double x) { return 1 / std::sqrt(x); }),
    OnFloats(Op::kSigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }),
    OnFloats(Op::kSqrt, [](double x) { return std::sqrt(x); }),
    {Op::kAcos, MapLibrary<acos>},
    {Op::kAcosh, MapLibrary<acosh>},
    {Op::kAsin, MapLibrary<asin>},
    {Op::kAsinh, MapLibrary<asinh>},
    {Op::kAtan, MapLibrary<atan>},
    {Op::kAtanh, MapLibrary<atanh>},
    {Op::kCeil, MapLibrary<ceil>},
    {Op::kCos, MapLibrary<cos>},
    {Op::kCosh, MapLibrary<cosh>},
    {Op::kErf, MapLibrary<erf>},
    {Op::kExp, MapLibrary<exp>},
    {Op::kExpm1, MapLibrary<expm1>},
    {Op::kFloor, MapLibrary<floor>},
    {Op::kLog, MapLibrary<log>},
    {Op::kLog1p, MapLibrary<log1p>},
    {Op::kRound, MapLibrary<nearbyint>},
    {Op::kSin, MapLibrary<sin>},
    {Op::kSinh, MapLibrary<sinh>},
    {Op::kTan, MapLibrary<tan>},
    {Op::kTanh, MapLibrary<tanh>},
    {Op::kTrunc, MapLibrary<trunc>},
};

const Elementwise* ElementwiseFor(Op op) {
  const auto* found = std::ranges::find(kElementwise, op, &Elementwise::op);
  return found != std::end(kElementwise) ? found : nullptr;
}

// How many of the last axes can be walked as one, each input being either whole along them or a single element.
size_t MergeableAxes(const Operands& operands) {
  const Shape& output = operands.output().shape;
  size_t merged = output.rank();
  for (const ValueId id : operands.node.inputs) {
    size_t whole = 0, single = 0;
    while (whole < merged && operands.shapes[id].from_end(whole + 1) == output.from_end(whole + 1)) ++whole;
    while (single < merged && operands.shapes[id].from_end(single + 1) == 1) ++single;
    merged = std::max(whole, single);
  }
  return merged;
}

template <typename Number>
Status RunInPieces(const Operands& operands, PieceKernel<Number>* kernel) {
  if (kernel == nullptr) return Unsupported("there is no such operator on ", operands.output().type);
  const Operands::Tensor output = operands.output();
  const size_t inputs = operands.node.inputs.size(), merged = MergeableAxes(operands);
  const auto row_width = [merged](const Shape& shape) {
    size_t width = 1;
    for (size_t i = 1; i <= merged; ++i) width *= shape.from_end(i);
    return width;
  };
  std::array<ConcreteLayout, 3> rows;
  std::array<size_t, 3> steps{};
  for (size_t i = 0; i < inputs; ++i) {
    rows[i] = BroadcastLayout(operands.input(i).shape, output.shape, merged);
    steps[i] = row_width(operands.input(i).shape) == 1 ? 0 : 1;
  }
  const size_t width = row_width(output.shape), row_pieces = kernels::DivideRoundingUp(width, kPiece);
  const size_t grain = kElementwiseTaskValues / std::min(width + kRowOverheadValues, kPiece);
  ParallelRanges(operands.pool, output.count() / width * row_pieces, grain, [&](size_t first, size_t count) {
    Pieces<Number> pieces;
    for (size_t unit = first; unit < first + count; ++unit) {
      const size_t row = unit / row_pieces, column = unit % row_pieces * kPiece,
                   size = std::min(kPiece, width - column);
      for (size_t i = 0; i < inputs; ++i) {
        const Operands::Tensor input = operands.input(i);
        const std::byte* from = input.At(rows[i].Start(row, rows[i].loops.size()) + column * steps[i]);
        LoadElements<Number>(input.type, from, steps[i], {pieces[i].data(), size});
      }
      kernel(pieces, size);
      StoreElements<Number>(output.type, {pieces[0].data(), size}, output.At(row * width + column));
    }
  });
  return {};
}

}  // namespace

ConcreteLayout BroadcastLayout(const Shape& operand, const Shape& output, size_t spared) {
  Layout layout;
  size_t step = operand.element_count();
  for (size_t position = output.rank(); position > spared; --position) {
    step /= std::max<size_t>(operand.from_end(position), 1);
    layout.strides.push_back({output.from_end(position), operand.from_end(position) == 1 ? 0 : step});
  }
  return ConcreteLayout::Of(layout.Coalesced(), {});
}

bool HasElementwiseKernel(Op op) { return ElementwiseFor(op) != nullptr; }

Status RunElementwise(const Operands& operands) {
  if (operands.output().count() == 0) return {};
  const Op op = operands.node.op;
  const Operands::Tensor last = operands.input(operands.node.inputs.size() - 1);
  if (IsFloat(last.type)) return RunInPieces(operands, ElementwiseFor(op)->on_floats);
  if ((op == Op::kDivide || op == Op::kFmod) && std::ranges::count(last.As<int64_t>(), 0) != 0) {
    return BadArgument("it divides an integer by 0");
  }
  return RunInPieces(operands, ElementwiseFor(op)->on_integers);
}

}  // namespace tare::native
