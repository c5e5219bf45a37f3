// What an instruction set's file includes to turn its Dot types into entries of the table.
#pragma once

#include "kernels/attention.h"
#include "kernels/kernels.h"
#include "kernels/matmul.h"
#include "kernels/pack.h"
#include "kernels/quantize.h"
#include "kernels/rowwise.h"
#include "kernels/tiled_attention.h"

namespace tare::kernels {
namespace {

// `Isa` packs and quantizes, in vectors of 4 or 8 lanes. Beyond what Lanes asks of it, that takes:
//   Chars LowBytes(const Ints* four)                    the low byte of every lane, in order
//   Uints LoadHalves(const void* low, const void* high)  with 8 lanes only
template <WeightFormat kFormat, class Isa, class Dot>
constexpr Kernel MakeKernel() {
  // The two differ only in how a scale is loaded, which is not worth a second copy of the code.
  using Multiplier = Matmul<Dot, kFormat == WeightFormat::kQh4 ? WeightFormat::kQb4 : kFormat>;
  return {.activations = Dot::kActivations,
          .pack = PanelPacker<Isa, kFormat>::Pack,
          .quantize = RowQuantizer<Isa, Dot::kActivations>::Quantize,
          .matmul = Multiplier::Run,
          .matvec = Multiplier::RunOneRow,
          .arrange = RowQuantizer<Isa, Dot::kActivations>::Arrange,
          .panels_together = Multiplier::kPanelsTogether};
}

// `Widest` is for the fp32 kernels that take vectors of any length.
template <class Isa, template <Scaling> class FourBitDot, template <Scaling> class EightBitDot, class Widest = Isa>
constexpr KernelSet MakeKernelSet(const char* name, CpuFeatures needs, bool measured_faster) {
  using enum WeightFormat;
  using enum Scaling;
  using Rows = Rowwise<Widest>;
  constexpr Kernel kNoKernel = {{}, nullptr, nullptr, nullptr, nullptr};
  return {.name = name,
          .needs = needs,
          .measured_faster = measured_faster,
          .kernels = {{MakeKernel<kQb4, Isa, FourBitDot<kPerRow>>(), MakeKernel<kQc4, Isa, FourBitDot<kPerRow>>(),
                       MakeKernel<kQc8, Isa, EightBitDot<kPerRow>>(), kNoKernel, kNoKernel},
                      {MakeKernel<kQb4, Isa, FourBitDot<kPerBlock>>(), kNoKernel,
                       MakeKernel<kQc8, Isa, EightBitDot<kPerBlock>>(), MakeKernel<kQh4, Isa, FourBitDot<kPerBlock>>(),
                       MakeKernel<kQb8, Isa, EightBitDot<kPerBlock>>()}},
          .decoder = {.add = Rows::template Binary<Rows::Add>,
                      .subtract = Rows::template Binary<Rows::Subtract>,
                      .multiply_elements = Rows::template Binary<Rows::Multiply>,
                      .divide = Rows::template Binary<Rows::Divide>,
                      .gelu = Rows::template Unary<Rows::Gelu>,
                      .approx_gelu = Rows::template Unary<Rows::ApproxGelu>,
                      .silu = Rows::template Unary<Rows::Silu>,
                      .layer_norm = Rows::LayerNorm,
                      .rms_norm = Rows::RmsNorm,
                      .rope_halves = Rows::RopeHalves,
                      .rope_neighbours = Rows::RopeNeighbours,
                      .swiglu = Rows::Swiglu,
                      .store_token = Attention<Isa>::StoreToken,
                      .attend = Attention<Isa>::Attend,
                      .multiply = FloatProduct<Widest>::Multiply,
                      .attend_band = TiledAttention<Widest>::Attend,
                      .dense = LaneProduct<Widest>::Dense,
                      .band_lanes = LaneProduct<Widest>::kBandLanes,
                      .widen_fp16 = LaneProduct<Widest>::WidenFp16,
                      .requantize = Requantize<Isa>}};
}

// For instructions that multiply unsigned bytes by signed ones. Per row the activations are the unsigned side, and
// per block the weights.
constexpr ActivationLayout MixedSignLayout(Scaling scaling, uint8_t tile_rows, size_t weight_bits) {
  if (scaling == Scaling::kPerRow) return {ActivationCode::kUint8, tile_rows};
  return {ActivationCode::kInt8, tile_rows, scaling, static_cast<uint8_t>(1 << (weight_bits - 1))};
}

}  // namespace
}  // namespace tare::kernels
