// Turns a panel that was packed in lines into the order of an Arm set, in place.
#pragma once

#include "kernels/kernels.h"
#include "kernels/vector.h"

namespace tare::kernels {
namespace {

template <size_t kBits>
void MovePlane(const CodeOrder& order, uint8_t flipped_bits, std::byte* plane) {
  using Uchars = Lanes<4>::Uchars;
  using Uints = Lanes<4>::Uints;
  constexpr size_t kLineVectors = kLineBytes / sizeof(Uchars);
  constexpr uint8_t kMask = (1 << kBits) - 1;
  Uints lines[kLineOrder.steps()][kLineVectors];
  for (size_t step = 0; step < kLineOrder.steps(); ++step) {
    const auto [byte, shift] = PlaceInPlane(step * kLineBytes, kBits, kLineBytes);
    for (size_t v = 0; v < kLineVectors; ++v)
      lines[step][v] = As<Uints>(Load<Uchars>(plane + byte + v * sizeof(Uchars)) >> shift & kMask);
  }

  // A vector of a line is four channels by four codes. Two steps of it give two operands in either order.
  Uints operands[kLineOrder.steps() * kLineVectors];
  for (size_t step = 0; step < kLineOrder.steps(); step += 2) {
    for (size_t v = 0; v < kLineVectors; ++v) {
      const Uints first = lines[step][v], second = lines[step + 1][v];
      if (order.depth == kSdotOrder.depth) {
        operands[kSdotOrder.Operand(4 * v, step)] = first;
        operands[kSdotOrder.Operand(4 * v, step + 1)] = second;
      } else {
        operands[kSmmlaOrder.Operand(4 * v, step / 2)] = __builtin_shufflevector(first, second, 0, 4, 1, 5);
        operands[kSmmlaOrder.Operand(4 * v + 2, step / 2)] = __builtin_shufflevector(first, second, 2, 6, 3, 7);
      }
    }
  }

  for (const Uints* operand = operands; operand != std::end(operands); plane += sizeof(Uchars)) {
    Uchars bytes = {};
    for (size_t shift = 0; shift < 8; shift += kBits) bytes |= As<Uchars>(*operand++) << shift;
    Store(plane, bytes ^ flipped_bits);
  }
}

[[gnu::noinline]] inline void MoveIntoColumns(const CodeOrder& order, const WeightShape& shape, std::byte* panel) {
  constexpr decltype(&MovePlane<1>) kMoveByLog[] = {MovePlane<1>, MovePlane<2>, MovePlane<4>, MovePlane<8>};
  const FormatTraits& traits = TraitsOf(shape.format);
  const size_t group_blocks = traits.has_groups() ? shape.group_size / kBlockDepth : shape.blocks();
  const uint8_t flipped_bits = order.HasSignedHighNibbles(shape.format) ? 0x80 : 0;
  std::byte* plane = panel + HeaderBytes(shape.format);
  for (size_t block = 0; block < shape.blocks(); ++block) {
    if (block % group_blocks == 0) plane += RecordsBytes(shape.format);
    for (const size_t bits : {traits.low_bits(), traits.high_bits()}) {
      if (bits != 0) kMoveByLog[std::countr_zero(bits)](order, flipped_bits, plane);
      plane += bits * kLineBytes;
    }
  }
}

}  // namespace
}  // namespace tare::kernels
