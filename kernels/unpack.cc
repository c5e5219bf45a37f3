// Reads one channel back out of a panel, so that an embedding can share its entry with a tied linear layer.
#include "backend/base/float16.h"
#include "kernels/kernels.h"
#include "kernels/vector.h"

namespace tare::kernels {
namespace {

int WeightAt(WeightFormat format, const std::byte* block, size_t lane, size_t k) {
  const size_t line = k / (32 / WeightBits(format));
  const std::byte byte = block[line * kLineBytes + 4 * lane + k % 4];
  if (WeightBits(format) == 8) return static_cast<int8_t>(byte);
  return (static_cast<int>(byte) >> (k & 4) & 15) - 8;
}

}  // namespace

void UnpackChannel(const WeightShape& shape, const std::byte* packed, size_t channel, float* weights) {
  const std::byte* panel = packed + channel / kPanelChannels * shape.panel_bytes();
  const size_t lane = channel % kPanelChannels;
  const bool has_groups = HasGroups(shape.format);
  float scale = has_groups ? 0 : Load<float>(panel + offsetof(PanelHeader, scale) + lane * sizeof(float));
  const std::byte* block = panel + HeaderBytes(shape.format);
  for (size_t first = 0; first < shape.depth; first += kBlockDepth, block += BlockBytes(shape.format)) {
    if (has_groups && first % shape.group_size == 0) {
      const auto bits = Load<uint16_t>(block + lane * sizeof(uint16_t));
      scale = shape.format == WeightFormat::kQb4 ? Bf16ToFloat(bits) : Fp16ToFloat(bits);
      block += kGroupScaleBytes;
    }
    for (size_t k = 0; k < Min(kBlockDepth, shape.depth - first); ++k) {
      weights[first + k] = static_cast<float>(WeightAt(shape.format, block, lane, k)) * scale;
    }
  }
}

}  // namespace tare::kernels
