// Operators that move elements of any size, and never look at them.

#include <cstring>
#include <utility>

#include "backend/engines/native/parallel.h"
#include "backend/engines/native/steps.h"

namespace tare::native {
namespace {

// A few microseconds of work.
constexpr size_t kCopyTaskBytes = 64 << 10;
// The fixed cost of starting on a patch or a slice, counted as bytes copied.
constexpr size_t kPatchOverheadBytes = 64, kSliceOverheadBytes = 16;
// A transpose goes by squares of this side, so that both its reads and its writes use whole cache lines.
constexpr size_t kBlockSide = 16;

// Rows and columns of both sides. The destination's columns are next to each other.
struct Patch {
  size_t rows, columns;
  int64_t from_row_step, from_column_step, to_row_step;
};

// Four rows that lie side by side in the source, as far as whole squares of four go. Gives how many columns that is.
int64_t TransposeFourRows(const uint32_t* from, int64_t from_step, uint32_t* to, int64_t to_step, int64_t columns) {
  using Four = uint32_t __attribute__((vector_size(16)));
  const auto low = [](Four a, Four b) { return __builtin_shufflevector(a, b, 0, 4, 1, 5); };
  const auto high = [](Four a, Four b) { return __builtin_shufflevector(a, b, 2, 6, 3, 7); };
  int64_t done = 0;
  for (; done + 4 <= columns; done += 4) {
    const auto in = [&](int64_t i) {
      Four x;
      std::memcpy(&x, from + (done + i) * from_step, sizeof(x));
      return x;
    };
    const auto out = [&](int64_t i, Four x) { std::memcpy(to + i * to_step + done, &x, sizeof(x)); };
    const Four a = low(in(0), in(2)), b = high(in(0), in(2)), c = low(in(1), in(3)), d = high(in(1), in(3));
    out(0, low(a, c));
    out(1, high(a, c));
    out(2, low(b, d));
    out(3, high(b, d));
  }
  return done;
}

template <typename Element>
void CopyPatch(const Patch patch, const std::byte* from_bytes, std::byte* to_bytes) {
  const auto* from = reinterpret_cast<const Element*>(from_bytes);
  auto* to = reinterpret_cast<Element*>(to_bytes);
  const auto rows = static_cast<int64_t>(patch.rows), columns = static_cast<int64_t>(patch.columns);
  const int64_t block = patch.from_column_step == 0 || patch.from_column_step == 1 ? columns : kBlockSide;
  for (int64_t left = 0; left < columns; left += block) {
    const int64_t count = std::min(block, columns - left);
    for (int64_t row = 0, done = 0; row < rows; ++row) {
      const Element* source = from + row * patch.from_row_step + left * patch.from_column_step;
      Element* target = to + row * patch.to_row_step + left;
      if (patch.from_column_step == 1) {
        std::copy_n(source, count, target);
      } else if (patch.from_column_step == 0) {
        std::fill_n(target, count, *source);
      } else {
        if constexpr (std::is_same_v<Element, uint32_t>) {
          const bool is_square = patch.from_row_step == 1 && row + 4 <= rows;
          if (row % 4 == 0)
            done = is_square ? TransposeFourRows(source, patch.from_column_step, target, patch.to_row_step, count) : 0;
        }
        for (int64_t i = done; i < count; ++i) target[i] = source[i * patch.from_column_step];
      }
    }
  }
}

auto PatchCopier(size_t element_size) {
  constexpr std::array kCopiers = {CopyPatch<uint8_t>, CopyPatch<uint16_t>, CopyPatch<uint32_t>, CopyPatch<uint64_t>};
  return kCopiers[std::countr_zero(element_size)];
}

// Copies slices of `bytes`, with the common sizes inlined.
void WithSliceCopier(size_t bytes, const auto& work) {
  const auto fixed = [&]<size_t kBytes>() {
    work([](std::byte* to, const std::byte* from) { std::memcpy(to, from, kBytes); });
  };
  if (bytes == 1) return fixed.template operator()<1>();
  if (bytes == 4) return fixed.template operator()<4>();
  if (bytes == 8) return fixed.template operator()<8>();
  work([bytes](std::byte* to, const std::byte* from) { std::memcpy(to, from, bytes); });
}

Status CheckIndices(std::span<const int64_t> indices, size_t extent) {
  const auto outside = std::ranges::find_if(indices, [extent](uint64_t index) { return index >= extent; });
  return outside == indices.end() ? Status()
                                  : BadArgument("index ", *outside, " is out of range for an axis of ", extent);
}

template <typename Number>
void Accumulate(std::byte* to, const std::byte* from, size_t count) {
  for (size_t i = 0; i < count; ++i) reinterpret_cast<Number*>(to)[i] += reinterpret_cast<const Number*>(from)[i];
}

}  // namespace

Status RunCopy(const Operands& operands) {
  const Operands::Tensor output = operands.output();
  std::copy_n(operands.input(0).data, ByteSize(output.type, output.shape), output.data);
  return {};
}

Status RunStridedCopy(const Operands& operands) {
  const Operands::Tensor input = operands.input(0), output = operands.output();
  if (output.count() == 0) return {};
  ConcreteLayout from = ConcreteLayout::Of(operands.node.get<Strided>().layout, operands.sizes);
  while (from.loops.size() < 2) from.loops = from.loops.Spliced(0, 0, {{1, 0}});
  const size_t last = from.loops.size() - 1;
  ConcreteLayout to{.loops = from.loops};
  for (size_t i = last + 1, step = 1; i-- > 0; step *= to.loops[i].extent)
    to.loops[i].step = static_cast<int64_t>(step);
  // The loop that reads neighbours becomes the rows.
  for (size_t i = 0; i + 1 < last && from.loops[last].step != 1; ++i) {
    if (from.loops[i].step != 1 || from.loops[i].extent == 1) continue;
    std::swap(from.loops[i], from.loops[last - 1]);
    std::swap(to.loops[i], to.loops[last - 1]);
  }

  const ConcreteLayout::Loop rows = from.loops[last - 1], columns = from.loops[last];
  const size_t bands = kernels::DivideRoundingUp(rows.extent, kBlockSide), element_size = ElementSize(output.type);
  const size_t grain =
      1 + kCopyTaskBytes / (std::min(rows.extent, kBlockSide) * columns.extent * element_size + kPatchOverheadBytes);
  const auto copy = PatchCopier(element_size);
  ParallelRanges(operands.pool, output.count() / (rows.extent * columns.extent) * bands, grain,
                 [&](size_t first, size_t count) {
                   for (size_t unit = first; unit < first + count; ++unit) {
                     const size_t matrix = unit / bands, top = unit % bands * kBlockSide;
                     const Patch patch{std::min(kBlockSide, rows.extent - top), columns.extent, rows.step, columns.step,
                                       to.loops[last - 1].step};
                     copy(patch, input.At(from.Start(matrix, last - 1) + static_cast<int64_t>(top) * rows.step),
                          output.At(to.Start(matrix, last - 1) + static_cast<int64_t>(top) * patch.to_row_step));
                   }
                 });
  return {};
}

Status RunConcat(const Operands& operands) {
  const Operands::Tensor output = operands.output();
  const size_t axis = operands.node.get<Axis>().index;
  const AroundAxis whole(output.shape, axis);
  int64_t column = 0;
  for (const ValueId id : operands.node.inputs) {
    const Operands::Tensor part = operands.Of(id);
    const auto width = static_cast<int64_t>(part.shape[axis] * whole.inner);
    const Patch patch{whole.outer, static_cast<size_t>(width), width, 1,
                      static_cast<int64_t>(whole.extent * whole.inner)};
    if (part.count() != 0) PatchCopier(ElementSize(output.type))(patch, part.data, output.At(column));
    column += width;
  }
  return {};
}

Status RunTake(const Operands& operands) {
  const Operands::Tensor table = operands.input(0), output = operands.output();
  const std::span<const int64_t> indices = operands.input(1).As<const int64_t>();
  const AroundAxis around(table.shape, operands.node.get<Indexing>().axis);
  TARE_TRY(CheckIndices(indices, around.extent));
  if (output.count() == 0) return {};
  const size_t bytes = around.inner * ElementSize(table.type);
  ParallelRanges(operands.pool, around.outer * indices.size(), 1 + kCopyTaskBytes / (bytes + kSliceOverheadBytes),
                 [&](size_t first, size_t count) {
                   WithSliceCopier(bytes, [&](auto copy) {
                     size_t outer = first / indices.size(), position = first % indices.size();
                     for (size_t slice = first; slice < first + count; ++slice) {
                       copy(output.data + slice * bytes,
                            table.data + (outer * around.extent + indices[position]) * bytes);
                       if (++position == indices.size()) position = 0, ++outer;
                     }
                   });
                 });
  return {};
}

// Nothing is written until every index has been checked, since the output may be a state.
Status RunPut(const Operands& operands) {
  const Operands::Tensor values = operands.input(2), output = operands.output();
  const std::span<const int64_t> indices = operands.input(1).As<const int64_t>();
  const Indexing indexing = operands.node.get<Indexing>();
  const AroundAxis around(output.shape, indexing.axis);
  TARE_TRY(CheckIndices(indices, around.extent));
  if (operands.input(0).data != output.data) TARE_TRY(RunCopy(operands));
  if (values.count() == 0) return {};
  const size_t bytes = around.inner * ElementSize(output.type);
  const auto put_all = [&](auto put) {
    const std::byte* from = values.data;
    for (size_t outer = 0; outer < around.outer; ++outer) {
      for (const int64_t index : indices)
        put(output.data + (outer * around.extent + index) * bytes, std::exchange(from, from + bytes));
    }
  };
  if (!indexing.accumulate) return WithSliceCopier(bytes, put_all), Status();
  if (output.type != DataType::kFp32 && output.type != DataType::kInt64)
    return Unsupported("it cannot add up ", output.type);
  const auto add = output.type == DataType::kFp32 ? Accumulate<float> : Accumulate<uint64_t>;
  put_all([&](std::byte* to, const std::byte* from) { add(to, from, around.inner); });
  return {};
}

}  // namespace tare::native
