// The last step of every quantized product.
#pragma once

#include "kernels/kernels.h"
#include "kernels/vector.h"

namespace tare::kernels {
namespace {

// Applies the scales of channels and of rows, adds the bias, clamps and stores.
template <class Isa, WeightFormat kFormat>
class PanelOutput {
 public:
  TARE_INLINE PanelOutput(const MatmulArgs& args, size_t panel, const std::byte* header)
      : output_(args.output),
        quantization_(args.quantization),
        first_channel_(panel * kPanelChannels),
        all_channels_(args.shape.channels) {
    TARE_UNROLL
    for (size_t v = 0; v < kVectors; ++v) {
      biases_[v] = Load<Floats>(header + offsetof(PanelHeader, bias) + v * Isa::kBytes);
      if (!HasGroups(kFormat)) scales_[v] = Load<Floats>(header + offsetof(PanelHeader, scale) + v * Isa::kBytes);
    }
  }

  // `total(row, v, quantization)` gives vector v of a row, counted from `top`.
  TARE_INLINE void Write(size_t top, size_t rows, auto total) const {
    const size_t element_bytes = ElementBytes(output_.type), stride = all_channels_ * element_bytes;
    const size_t channels = Min(kPanelChannels, all_channels_ - first_channel_);
    const bool clamps = output_.min != -__builtin_inff() || output_.max != __builtin_inff();
    std::byte* const out = static_cast<std::byte*>(output_.data) + top * stride + first_channel_ * element_bytes;
    const bool is_direct = output_.type == FloatType::kFp32 && channels == kPanelChannels;
    float staged[kMostRows][kPanelChannels];
    std::byte* to = is_direct ? out : reinterpret_cast<std::byte*>(staged);
    for (size_t row = 0; row < rows; ++row, to += is_direct ? stride : sizeof(staged[0])) {
      const RowQuantization quantization = quantization_[top + row];
      Floats y[kVectors];
      TARE_UNROLL
      for (size_t v = 0; v < kVectors; ++v) {
        y[v] = total(row, v, quantization);
        if constexpr (!HasGroups(kFormat)) y[v] *= scales_[v];
        y[v] = Isa::MulAdd(y[v], Isa::Splat(quantization.scale), biases_[v]);
      }
      TARE_UNROLL
      for (size_t v = 0; v < kVectors && clamps; ++v)
        y[v] = Isa::Clamp(y[v], Isa::Splat(output_.min), Isa::Splat(output_.max));
      TARE_UNROLL
      for (size_t v = 0; v < kVectors; ++v) Store(to + v * Isa::kBytes, y[v]);
    }
    for (size_t row = 0; row < rows && !is_direct; ++row)
      Narrow(staged[row], channels, output_.type, out + row * stride);
  }

  static constexpr size_t kMostRows = 12;  // Of one call.

 private:
  using Floats = typename Isa::Floats;
  static constexpr size_t kVectors = kPanelChannels / Isa::kLanes;

  [[gnu::noinline]] static void Narrow(const float* y, size_t channels, FloatType type, std::byte* out) {
    if (type == FloatType::kFp32) {
      std::memcpy(out, y, channels * sizeof(float));
      return;
    }
    std::byte halves[kPanelChannels * sizeof(uint16_t)];
    std::byte* to = channels == kPanelChannels ? out : halves;
    for (size_t at = 0; at < kPanelChannels; at += Isa::kLanes)
      Isa::StoreFp16(to + at * sizeof(uint16_t), Load<Floats>(y + at));
    if (to != out) std::memcpy(out, halves, channels * sizeof(uint16_t));
  }

  const Output output_;
  const RowQuantization* const quantization_;
  const size_t first_channel_, all_channels_;
  Floats biases_[kVectors], scales_[kVectors];
};

}  // namespace
}  // namespace tare::kernels
