// Makes the calls that scripts/bench-arm models, each between two markers. It runs under QEMU.
//
//   marked_calls per-row SET FORMAT GROUP ROWS                   quantizes, then multiplies
//   marked_calls kleidiai LIBRARY KERNEL GROUP ROWS              the same; a GROUP of 0 is for 8 bits
//   marked_calls per-block SET FORMAT GROUP ROWS                 the same as imported models do, on one panel
//   marked_calls dense|tiled-attention|paged-attention SET ROWS  an fp32 kernel
//
// The first two print the size of the packed weights, and the others their count of products. Weights are zeros, since
// no kernel's path depends on them.
#include <dlfcn.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "kernels/kernels.h"

namespace tare::kernels {

extern const KernelSet kNeonDotSet, kNeonI8mmSet;

namespace {

constexpr size_t kChannels = 64, kDepth = 1024;
constexpr size_t kHeadSize = 64, kKeys = 192;
constexpr size_t kBufferBytes = 4 << 20;

alignas(kLineBytes) std::byte weights[kBufferBytes], quantized[kBufferBytes];
alignas(kLineBytes) float input[kMaxMatmulRows * kDepth], output[kMaxMatmulRows * kChannels], scratch[1 << 16];

// The hint does nothing, and shows in a trace.
void Marked(const auto& call) {
  asm volatile("hint #0x7e" ::: "memory");
  call();
  asm volatile("hint #0x7e" ::: "memory");
}

void FillInput(size_t count) {
  for (size_t i = 0; i < count; ++i) input[i] = static_cast<float>(i * 37 % 101) / 128 - 0.3F;
}

size_t CallTare(const KernelSet& set, const WeightShape& shape, Scaling scaling, size_t rows) {
  const Kernel& kernel = set.For(shape.format, scaling);
  const ActivationLayout layout = kernel.ActivationsFor(shape);
  RowQuantization quantization[kMaxMatmulRows];
  FillInput(rows * kDepth);
  Marked([&] {
    for (size_t row = 0; row < rows; ++row) {
      const size_t index = row % layout.tile_rows, top = row - index;
      quantization[row] = kernel.quantize({reinterpret_cast<const std::byte*>(input + row * kDepth), FloatType::kFp32,
                                           kDepth, layout, quantized + top * shape.blocks() * layout.block_bytes(),
                                           std::min<size_t>(layout.tile_rows, rows - top), index});
    }
  });
  const size_t panels = rows == 1 ? FirstHalfPanels(shape) : shape.panels();
  const MatmulArgs args = {shape, weights, 0, panels, quantized, quantization, rows, {.data = output}};
  Marked([&] { (rows == 1 ? kernel.matvec : kernel.matmul)(args); });
  return shape.panels() * shape.panel_bytes();
}

class KleidiAi {
 public:
  KleidiAi(const std::string& library, const std::string& kernel)
      : library_(dlopen(library.c_str(), RTLD_NOW)), suffix_("_matmul_clamp_f32_" + kernel) {}

  size_t Call(size_t group_size, size_t rows) const {
    const auto tile = [this](const char* side) { return Find<size_t()>("kai_get_" + (side + suffix_))(); };
    const size_t mr = tile("mr"), kr = tile("kr"), sr = tile("sr");
    auto* quantize = Find<void(size_t, size_t, size_t, size_t, size_t, size_t, const float*, size_t, void*)>(
        "kai_run_lhs_quant_pack_qai8dxp_f32");
    FillInput(rows * kDepth);
    Marked([&] { quantize(rows, kDepth, mr, kr, sr, 0, input, kDepth * sizeof(float), quantized); });
    return group_size == 0 ? Multiply(rows) : Multiply(rows, group_size);
  }

 private:
  template <class Function>
  Function* Find(const std::string& name) const {
    void* symbol = library_ == nullptr ? nullptr : dlsym(library_, name.c_str());
    if (symbol != nullptr) return reinterpret_cast<Function*>(symbol);
    std::fprintf(stderr, "%s\n", dlerror());
    std::exit(EXIT_FAILURE);
  }

  // Only kernels with groups take their size.
  template <class... Size>
  size_t Multiply(size_t rows, Size... group_size) const {
    auto* run =
        Find<void(size_t, size_t, size_t, Size..., const void*, const void*, float*, size_t, size_t, float, float)>(
            "kai_run" + suffix_);
    Marked([&] {
      run(rows, kChannels, kDepth, group_size..., quantized, weights, output, kChannels * sizeof(float), sizeof(float),
          -INFINITY, INFINITY);
    });
    return Find<size_t(size_t, size_t, Size...)>("kai_get_rhs_packed_offset" + suffix_)(kChannels, kDepth,
                                                                                        group_size...);
  }

  void* library_;
  std::string suffix_;
};

size_t CallDense(const DecoderKernels& kernels, size_t rows) {
  const size_t lanes = kernels.band_lanes;
  const DenseArgs args = {input, kDepth,    weights, FloatType::kFp32,
                          rows,  kDepth,    lanes,   reinterpret_cast<std::byte*>(output),
                          lanes, -INFINITY, INFINITY};
  Marked([&] { kernels.dense(args); });
  return rows * kDepth * lanes;
}

size_t CallTiledAttention(const DecoderKernels& kernels, size_t rows) {
  FillInput(kKeys * kHeadSize);
  const MatrixView view = {input, kHeadSize, 1};
  const BandArgs args = {view,  view, view, rows, kKeys,  kHeadSize, kHeadSize,
                         kKeys, {},   1,    0,    output, kHeadSize, scratch};
  Marked([&] { kernels.attend_band(args); });
  return 2 * rows * kKeys * kHeadSize;
}

// One whole segment, for tokens of three query heads.
size_t CallPagedAttention(const DecoderKernels& kernels, size_t rows) {
  FillInput(rows * kHeadSize);
  std::vector<const std::byte*> pages(2 * kSegmentTokens / kPageTokens, weights);
  const SegmentArgs args = {input, rows, 3, kHeadSize, pages.data(), 0, kSegmentTokens, 0, 0, output, scratch};
  Marked([&] { kernels.attend_segment(args); });
  return 2 * rows * kSegmentTokens * kHeadSize;
}

size_t Call(const std::vector<std::string>& words) {
  const auto number = [&](size_t i) { return size_t{std::stoul(words.at(i))}; };
  if (words.at(0) == "kleidiai") return KleidiAi(words.at(1), words.at(2)).Call(number(3), number(4));
  const KernelSet& set = words.at(1) == kNeonDotSet.name ? kNeonDotSet : kNeonI8mmSet;
  if (words[0] == "dense") return CallDense(set.decoder, number(2));
  if (words[0] == "tiled-attention") return CallTiledAttention(set.decoder, number(2));
  if (words[0] == "paged-attention") return CallPagedAttention(set.decoder, number(2));
  const auto* traits = std::ranges::find(kFormats, words.at(2), &FormatTraits::name);
  const auto format = static_cast<WeightFormat>(traits - kFormats);
  if (words[0] == "per-row") return CallTare(set, {format, kChannels, kDepth, number(3)}, Scaling::kPerRow, number(4));
  CallTare(set, {format, kPanelChannels, kDepth, number(3)}, Scaling::kPerBlock, number(4));
  return number(4) * kPanelChannels * kDepth;
}

}  // namespace
}  // namespace tare::kernels

int main(int argc, char** argv) { std::printf("%zu\n", tare::kernels::Call({argv + 1, argv + argc})); }
