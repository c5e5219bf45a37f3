#include "kernels/columns.h"

#include "kernels/vector.h"

namespace tare::kernels {
namespace {

using Uchars = Lanes<4>::Uchars;
using Uints = Lanes<4>::Uints;

constexpr size_t kLineVectors = kLineBytes / sizeof(Uchars);

// A plane with each code in a byte of its own. A vector is an operand, or four channels by four codes of a line.
constexpr size_t kCodeVectors = kLineOrder.steps() * kLineVectors;
using Codes = Uints[kCodeVectors];

// Where a vector of codes lies in a plane whose runs are `run` bytes long.
template <size_t kBits>
constexpr BitField PlaceOfVector(size_t vector, size_t run) {
  return PlaceInPlane(vector * sizeof(Uchars), kBits, run);
}

template <size_t kBits, size_t kRun>
TARE_INLINE void Spread(const std::byte* plane, uint8_t flipped_bits, Codes& codes) {
  constexpr uint8_t kMask = (1 << kBits) - 1;
  TARE_UNROLL
  for (size_t v = 0; v < kCodeVectors; ++v) {
    const auto [byte, shift] = PlaceOfVector<kBits>(v, kRun);
    codes[v] = As<Uints>((Load<Uchars>(plane + byte) ^ flipped_bits) >> shift & kMask);
  }
}

template <size_t kBits, size_t kRun>
TARE_INLINE void Overlay(const Codes& codes, uint8_t flipped_bits, std::byte* plane) {
  Uchars bytes[kBits * kLineVectors] = {};
  TARE_UNROLL
  for (size_t v = 0; v < kCodeVectors; ++v) {
    const auto [byte, shift] = PlaceOfVector<kBits>(v, kRun);
    bytes[byte / sizeof(Uchars)] |= As<Uchars>(codes[v]) << shift;
  }
  for (size_t v = 0; v < std::size(bytes); ++v) Store(plane + v * sizeof(Uchars), bytes[v] ^ flipped_bits);
}

// Two steps of a line's vector are two operands in either order. `exchange` gets the indices of all four.
void ForEachPair(const CodeOrder& order, const auto& exchange) {
  for (size_t step = 0; step < kLineOrder.steps(); step += 2) {
    for (size_t v = 0; v < kLineVectors; ++v) {
      const size_t first = step * kLineVectors + v, second = first + kLineVectors;
      if (order.depth == kSdotOrder.depth) {
        exchange(first, second, kSdotOrder.Operand(4 * v, step), kSdotOrder.Operand(4 * v, step + 1));
      } else {
        exchange(first, second, kSmmlaOrder.Operand(4 * v, step / 2), kSmmlaOrder.Operand(4 * v + 2, step / 2));
      }
    }
  }
}

template <size_t kBits>
void PlaneIntoColumns(const CodeOrder& order, uint8_t flipped_bits, std::byte* plane) {
  Codes lines, operands;
  Spread<kBits, kLineBytes>(plane, 0, lines);
  ForEachPair(order, [&, zips = order.depth != kSdotOrder.depth](size_t first, size_t second, size_t a, size_t b) {
    operands[a] = zips ? __builtin_shufflevector(lines[first], lines[second], 0, 4, 1, 5) : lines[first];
    operands[b] = zips ? __builtin_shufflevector(lines[first], lines[second], 2, 6, 3, 7) : lines[second];
  });
  Overlay<kBits, sizeof(Uchars)>(operands, flipped_bits, plane);
}

template <size_t kBits>
void PlaneIntoLines(const CodeOrder& order, uint8_t flipped_bits, std::byte* plane) {
  Codes lines, operands;
  Spread<kBits, sizeof(Uchars)>(plane, flipped_bits, operands);
  ForEachPair(order, [&, zips = order.depth != kSdotOrder.depth](size_t first, size_t second, size_t a, size_t b) {
    lines[first] = zips ? __builtin_shufflevector(operands[a], operands[b], 0, 2, 4, 6) : operands[a];
    lines[second] = zips ? __builtin_shufflevector(operands[a], operands[b], 1, 3, 5, 7) : operands[b];
  });
  Overlay<kBits, kLineBytes>(lines, 0, plane);
}

using MovesByLogOfBits = decltype (&PlaneIntoLines<1>)[4];

void MovePlanes(const MovesByLogOfBits& moves, const CodeOrder& order, const WeightShape& shape, std::byte* panel) {
  if (!order.has_columns()) return;
  const FormatTraits& traits = TraitsOf(shape.format);
  const size_t group_blocks = traits.has_groups() ? shape.group_size / kBlockDepth : shape.blocks();
  const uint8_t flipped_bits = order.HasSignedHighNibbles(shape.format) ? 0x80 : 0;
  std::byte* plane = panel + HeaderBytes(shape.format);
  for (size_t block = 0; block < shape.blocks(); ++block) {
    if (block % group_blocks == 0) plane += RecordsBytes(shape.format);
    for (const size_t bits : {traits.low_bits(), traits.high_bits()}) {
      if (bits != 0) moves[std::countr_zero(bits)](order, flipped_bits, plane);
      plane += bits * kLineBytes;
    }
  }
}

}  // namespace

void MoveIntoColumns(const CodeOrder& order, const WeightShape& shape, std::byte* panel) {
  MovePlanes({PlaneIntoColumns<1>, PlaneIntoColumns<2>, PlaneIntoColumns<4>, PlaneIntoColumns<8>}, order, shape, panel);
}

void MoveIntoLines(const CodeOrder& order, const WeightShape& shape, std::byte* panel) {
  MovePlanes({PlaneIntoLines<1>, PlaneIntoLines<2>, PlaneIntoLines<4>, PlaneIntoLines<8>}, order, shape, panel);
}

}  // namespace tare::kernels
