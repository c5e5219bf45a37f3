// What an instruction set's file includes to turn its Dot types into entries of the table.
#pragma once

#include "kernels/kernels.h"
#include "kernels/matmul.h"
#include "kernels/pack.h"
#include "kernels/quantize.h"

namespace tare::kernels {
namespace {

// `Isa` packs and quantizes, in vectors of 4 or 8 lanes. Beyond what Lanes asks of it, that takes:
//   Chars LowBytes(const Ints* four)                    the low byte of every lane, in order
//   Uints LoadHalves(const void* low, const void* high)  with 8 lanes only
template <WeightFormat kFormat, class Isa, class Dot>
constexpr Kernel MakeKernel() {
  return {.activations = Dot::kActivations,
          .pack = PanelPacker<Isa, kFormat>::Pack,
          .quantize = RowQuantizer<Isa, Dot::kActivations.code>::Quantize,
          .matmul = Matmul<Dot, kFormat>::Run,
          .matvec = Matmul<Dot, kFormat>::RunOneRow};
}

template <class Isa, class FourBitDot, class EightBitDot = FourBitDot>
constexpr KernelSet MakeKernelSet(const char* name, CpuFeatures needs, bool measured_faster) {
  return {
      .name = name,
      .needs = needs,
      .measured_faster = measured_faster,
      .kernels = {MakeKernel<WeightFormat::kQb4, Isa, FourBitDot>(), MakeKernel<WeightFormat::kQc4, Isa, FourBitDot>(),
                  MakeKernel<WeightFormat::kQc8, Isa, EightBitDot>()}};
}

}  // namespace
}  // namespace tare::kernels
