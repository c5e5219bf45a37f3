// What an instruction set's file includes to turn its types into entries of the table.
#pragma once

#include <utility>

#include "kernels/attention.h"
#include "kernels/kernels.h"
#include "kernels/logits.h"
#include "kernels/pack.h"
#include "kernels/pack_planes.h"
#include "kernels/quantize.h"
#include "kernels/rowwise.h"
#include "kernels/tiled_attention.h"

namespace tare::kernels {
namespace {

// Per row there are the formats that XNNPACK has. Per block there is every one that an imported model can hold.
constexpr bool HasKernel(WeightFormat format, Scaling scaling) {
  return scaling == Scaling::kPerRow ? format <= WeightFormat::kQc8 : format != WeightFormat::kQc4;
}

template <class Isa, WeightFormat kFormat>
void Pack(const WeightShape& shape, const WeightSource& source, size_t panel, std::byte* packed) {
  if constexpr (IsStoredInPlanes(kFormat)) {
    PackPlanes(shape, source, panel, packed);
  } else {
    PanelPacker<Isa, kFormat>::Pack(shape, source, panel, packed);
  }
}

template <class Isa, template <WeightFormat, Scaling> class Multiplier, WeightFormat kFormat, Scaling kScaling>
constexpr Kernel MakeKernel() {
  if constexpr (HasKernel(kFormat, kScaling)) {
    using Product = Multiplier<kFormat, kScaling>;
    using Quantizer = RowQuantizer<Isa, Product::kActivations.code>;
    return {.activations = Product::kActivations,
            .pack = Pack<Isa, kFormat>,
            .quantize = Quantizer::Quantize,
            .matmul = Product::Run,
            .matvec = Product::RunOneRow,
            .arrange = Quantizer::Arrange,
            .panels_together = Product::kPanelsTogether};
  }
  return {{}, nullptr, nullptr, nullptr, nullptr};
}

// `Isa` packs and quantizes, in vectors of 4 or 8 lanes. Beyond what Lanes asks of it, that takes:
//   Chars LowBytes(const Ints* four)                    the low byte of every lane, in order
//   Uints LoadHalves(const void* low, const void* high)  with 8 lanes only
// `Multiplier` is a Matmul or a NeonMatmul. `Widest` is for the fp32 kernels that take vectors of any length.
template <class Isa, template <WeightFormat, Scaling> class Multiplier, const CodeOrder& kOrder, class Widest = Isa>
constexpr KernelSet MakeKernelSet(const char* name, CpuFeatures needs) {
  using Rows = Rowwise<Widest>;
  constexpr auto kKernels = []<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return std::array{MakeKernel<Isa, Multiplier, WeightFormat{kIndex / 2}, Scaling{kIndex % 2}>()...};
  }
  (std::make_index_sequence<2 * kWeightFormats>());
  return {.name = name,
          .needs = needs,
          .order = kOrder,
          .kernels = kKernels,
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
                      .rope_interleaved = Rows::RopeInterleaved,
                      .swiglu = Rows::Swiglu,
                      .store_token = Attention<Isa>::StoreToken,
                      .attend_segment = AttendSegment<Isa, Widest>,
                      .merge_segment = Attention<Isa>::MergeSegment,
                      .multiply = FloatProduct<Widest>::Multiply,
                      .attend_band = TiledAttention<Widest>::Attend,
                      .dense = LaneProduct<Widest>::Dense,
                      .band_lanes = LaneProduct<Widest>::kBandLanes,
                      .widen_fp16 = LaneProduct<Widest>::WidenFp16,
                      .requantize = Requantize<Isa>,
                      .max_logit = Logits<Widest>::Greatest,
                      .sum_exp = Logits<Widest>::SumExp}};
}

}  // namespace
}  // namespace tare::kernels
