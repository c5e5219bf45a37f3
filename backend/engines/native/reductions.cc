// Sums, extremes and orders along one axis, in int64_t or double.

#include <cmath>
#include <numeric>

#include "backend/engines/native/parallel.h"
#include "backend/engines/native/steps.h"
#include "backend/graph/elements.h"

namespace tare::native {
namespace {

constexpr size_t kReducedAtOnce = 256;
// A few microseconds of work.
constexpr size_t kReductionTaskValues = 8 << 10;
// The fixed cost of starting a scan, and the cost of sorting one value, both counted as values reduced.
constexpr size_t kScanOverheadValues = 16, kSortCostPerValue = 8;

// As in PyTorch, NaN is the greatest when sorting, and wins every search for an extreme.
template <typename Number>
bool IsAbove(Number a, Number b) {
  return a > b || (std::isnan(a) && !std::isnan(b));
}

template <typename Number>
bool IsBelow(Number a, Number b) {
  return a < b || (std::isnan(a) && !std::isnan(b));
}

// What is known of one line of elements so far.
template <typename Number>
struct Accumulator {
  using Wrapping = std::conditional_t<std::is_integral_v<Number>, uint64_t, Number>;

  void Add(Op op, Number x, size_t index) {
    if (op == Op::kReduceProduct) {
      value = static_cast<Wrapping>(value) * static_cast<Wrapping>(x);
    } else if (op == Op::kReduceSum || op == Op::kReduceMean || op == Op::kCumulativeSum) {
      value = static_cast<Wrapping>(value) + static_cast<Wrapping>(x);
    } else if (index == 0 || (op == Op::kReduceMax || op == Op::kArgMax ? IsAbove(x, value) : IsBelow(x, value))) {
      value = x;
      place = index;
    }
  }

  Number Result(Op op, size_t extent) const {
    if (op == Op::kArgMax || op == Op::kArgMin) return static_cast<Number>(place);
    return op == Op::kReduceMean ? value / static_cast<Number>(extent) : value;
  }

  Number value = 0;
  size_t place = 0;
};

// Neighbouring lines go together, so that memory is read in order whichever the axis is.
template <typename Number>
void Scan(const Operands& operands) {
  const Op op = operands.node.op;
  const Operands::Tensor input = operands.input(0), output = operands.output();
  const AroundAxis around(input.shape, operands.node.get<Axis>().index);
  const size_t groups = kernels::DivideRoundingUp(around.inner, kReducedAtOnce);
  const size_t grain =
      1 + kReductionTaskValues / (around.extent * std::min(around.inner, kReducedAtOnce) + kScanOverheadValues);
  ParallelRanges(operands.pool, around.outer * groups, grain, [&](size_t first, size_t count) {
    std::array<Accumulator<Number>, kReducedAtOnce> accumulators;
    std::array<Number, kReducedAtOnce> piece;
    for (size_t unit = first; unit < first + count; ++unit) {
      const size_t outer = unit / groups, column = unit % groups * kReducedAtOnce,
                   lines = std::min(kReducedAtOnce, around.inner - column);
      std::fill_n(accumulators.begin(), lines,
                  Accumulator<Number>{.value = static_cast<Number>(op == Op::kReduceProduct)});
      const size_t steps_together = groups == 1 ? kReducedAtOnce / lines : 1;
      for (size_t index = 0; index < around.extent; index += steps_together) {
        const size_t steps = std::min(steps_together, around.extent - index);
        const size_t at = (outer * around.extent + index) * around.inner + column;
        LoadElements<Number>(input.type, input.At(at), 1, {piece.data(), steps * lines});
        for (size_t line = 0; line < lines; ++line) {
          Accumulator<Number> accumulator = accumulators[line];
          for (size_t step = 0; step < steps; ++step) {
            accumulator.Add(op, piece[step * lines + line], index + step);
            piece[step * lines + line] = accumulator.value;
          }
          accumulators[line] = accumulator;
        }
        if (op == Op::kCumulativeSum) StoreElements<Number>(output.type, {piece.data(), steps * lines}, output.At(at));
      }
      if (op == Op::kCumulativeSum) continue;
      for (size_t line = 0; line < lines; ++line) piece[line] = accumulators[line].Result(op, around.extent);
      StoreElements<Number>(output.type, {piece.data(), lines}, output.At(outer * around.inner + column));
    }
  });
}

// Equal elements keep their order.
template <typename Number>
void Sort(const Operands& operands) {
  const std::span<const Number> input = operands.input(0).As<const Number>();
  const size_t width = operands.output().shape.from_end(1);
  const bool descending = operands.node.get<Ordering>().descending;
  ParallelRanges(operands.pool, input.size() / width, 1 + kReductionTaskValues / (kSortCostPerValue * width),
                 [&](size_t first, size_t count) {
                   for (size_t row = first; row < first + count; ++row) {
                     const std::span<int64_t> order = operands.output().As<int64_t>().subspan(row * width, width);
                     const Number* keys = &input[row * width];
                     std::iota(order.begin(), order.end(), 0);
                     std::ranges::sort(order, [&](int64_t a, int64_t b) {
                       const bool above = IsAbove(keys[a], keys[b]);
                       return above || IsAbove(keys[b], keys[a]) ? above == descending : a < b;
                     });
                   }
                 });
}

}  // namespace

Status RunCumulativeSum(const Operands& operands) {
  if (operands.output().count() != 0)
    IsFloat(operands.input(0).type) ? Scan<double>(operands) : Scan<int64_t>(operands);
  return {};
}

Status RunReduction(const Operands& operands) {
  const Op op = operands.node.op;
  const bool has_identity = op == Op::kReduceSum || op == Op::kReduceMean || op == Op::kReduceProduct;
  if (operands.input(0).count() == 0 && operands.output().count() != 0 && !has_identity) {
    return BadArgument("an empty axis has no extreme");
  }
  return RunCumulativeSum(operands);
}

Status RunArgSort(const Operands& operands) {
  const DataType type = operands.input(0).type;
  if (type != DataType::kFp32 && type != DataType::kInt64) return Unsupported("it cannot sort ", type);
  if (operands.output().count() != 0) type == DataType::kFp32 ? Sort<float>(operands) : Sort<int64_t>(operands);
  return {};
}

}  // namespace tare::native
