// The operators of quantized_decomposed: embeddings, and quantization outside a payload.

#include <cfloat>

#include "backend/formats/aten/call.h"

namespace tare::aten {
namespace {

Expr Fp32(Expr x) { return Cast(x, DataType::kFp32); }

// [256, 8 / bits]: the numbers in each byte. Four-bit ones begin in the high half, and two-bit ones in the lowest bits.
Expr UnpackingTable(GraphEditor& editor, int bits) {
  const Expr shifts = bits == 4 ? Range(editor, 2, 4, -4) : Range(editor, 4, 0, 2);
  const Expr shifted = Apply(Op::kShiftRight, {AlongAxis(Range(editor, 256), 0, 2), shifts});
  return Fp32(Apply(Op::kBitAnd, {shifted, shifts.Like((1 << bits) - 1)}) - (1 << (bits - 1)));
}

// Only the rows that are asked for are dequantized.
template <int kBits>
Results Embedding(Call& c) {
  const Expr indices = Flatten(c.tensor(5)), scales = c.tensor(1);
  const Size rows = indices.count(), groups = scales.rank() == 2 ? scales.extent(1) : 1;
  const auto by_group = [&](Expr table) { return Reshape(Fp32(Take(table, 0, indices)), {rows, groups, 1}); };
  const Size width = c.tensor(0).extent(1) * (8 / kBits);
  const Expr bytes = Take(c.tensor(0), 0, indices);
  Expr x = Reshape(kBits == 8 ? Fp32(bytes) : Take(UnpackingTable(c.editor(), kBits), 0, bytes),
                   {rows, groups, width / groups});
  if (c.has(2)) x = x - by_group(c.tensor(2));
  return Reshape(x * by_group(scales), c.tensor(5).shape().Spliced(c.tensor(5).rank(), kMaxRank, {width}));
}

enum class Per { kTensor, kChannel, kToken };

// The scales, or the zero points, in a shape that broadcasts against the input.
template <Per kPer>
Expr Parameter(const Call& c, size_t position) {
  const Expr x = c.tensor(0), parameter = c.has(position) ? Fp32(c.operand(position)) : c.Number(0, DataType::kFp32);
  if (kPer == Per::kTensor || parameter.count() == 1) return Reshape(parameter, {});
  if (kPer == Per::kChannel) return AlongAxis(parameter, c.axis(3, x.rank()), x.rank());
  return Reshape(parameter, x.shape().Spliced(x.rank() - 1, x.rank(), {1}));
}

Expr Codes(Expr x, Expr scales, Expr zero_points, double least, double most) {
  return Clamp(Apply(Op::kRound, {Fp32(x) * (1 / scales)}) + zero_points, least, most);
}

template <Per kPer>
Results Quantize(Call& c) {
  const size_t limits = kPer == Per::kChannel ? 4 : 3;
  return Codes(c.tensor(0), Parameter<kPer>(c, 1), Parameter<kPer>(c, 2), c.real(limits), c.real(limits + 1));
}

template <Per kPer>
Results Dequantize(Call& c) {
  return (Fp32(c.tensor(0)) - Parameter<kPer>(c, 2)) * Parameter<kPer>(c, 1);
}

// As ExecuTorch does it: the range takes in zero, and the zero point is set from the end that loses less.
Results ChooseParameters(Expr x, uint32_t axes, double least, double most) {
  constexpr double kLeastScale = 6.1e-5F;
  const auto bound = [&](Op op) { return Cast(ReduceAxes(op, Fp32(x), axes), DataType::kFp64); };
  Expr low = Clamp(bound(Op::kReduceMin), -DBL_MAX, 0), high = Clamp(bound(Op::kReduceMax), 0, DBL_MAX);
  const Expr ideal = Where(Equal(low, high), low.Like(0.1), (high - low) / (most - least));
  const Expr scale = Clamp(ideal, kLeastScale, DBL_MAX);
  low = low / ideal;
  high = high / ideal;
  const Expr from_low = Less(low + std::abs(least), std::abs(most) - high);
  return {scale, Apply(Op::kRound, {Clamp(Where(from_low, least - low, most - high), least, most)})};
}

Results ChooseForTokens(Call& c) {
  const Expr x = c.tensor(0);
  return ChooseParameters(x, (1U << x.rank()) >> 1, -128, 127);
}

Results AddQuantized(Call& c) {
  const auto real = [&](size_t first) {
    return (Fp32(c.tensor(first)) - Fp32(c.operand(first + 2))) * Fp32(c.operand(first + 1));
  };
  return Codes(real(0) + real(5), Fp32(c.operand(10)), Fp32(c.operand(11)), c.real(12), c.real(13));
}

constexpr Operator kQuantized[] = {
    {"quantized_decomposed::add.out", AddQuantized},
    {"quantized_decomposed::choose_qparams.Tensor_out",
     [](Call& c) { return ChooseParameters(Flatten(c.tensor(0)), 1, c.real(1), c.real(2)); }},
    {"quantized_decomposed::choose_qparams_per_token_asymmetric.out", ChooseForTokens},
    {"quantized_decomposed::dequantize_per_channel.out", Dequantize<Per::kChannel>},
    {"quantized_decomposed::dequantize_per_tensor.Tensor_out", Dequantize<Per::kTensor>},
    {"quantized_decomposed::dequantize_per_tensor.out", Dequantize<Per::kTensor>},
    {"quantized_decomposed::dequantize_per_token.out", Dequantize<Per::kToken>},
    {"quantized_decomposed::embedding_2bit.dtype_out", Embedding<2>},
    {"quantized_decomposed::embedding_2bit.out", Embedding<2>},
    {"quantized_decomposed::embedding_4bit.dtype_out", Embedding<4>},
    {"quantized_decomposed::embedding_4bit.out", Embedding<4>},
    {"quantized_decomposed::embedding_byte.dtype_out", Embedding<8>},
    {"quantized_decomposed::embedding_byte.out", Embedding<8>},
    {"quantized_decomposed::quantize_per_channel.out", Quantize<Per::kChannel>},
    {"quantized_decomposed::quantize_per_tensor.Tensor_out", Quantize<Per::kTensor>},
    {"quantized_decomposed::quantize_per_tensor.out", Quantize<Per::kTensor>},
    {"quantized_decomposed::quantize_per_token.out", Quantize<Per::kToken>},
};

}  // namespace

std::span<const Operator> Quantized() { return kQuantized; }

}  // namespace tare::aten
