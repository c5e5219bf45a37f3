#include "backend/engines/xnnpack/stored_weights.h"

#include "kernels/float16.h"

namespace tare::xnnpack {

Status StoredWeights::MakePlaceholders(const StepContext& context) {
  uint64_t largest = 0;
  uint64_t channel_scales = 0;
  uint64_t group_scales = 0;
  for (size_t i = 0; i < context.nodes.size(); ++i) {
    uses_.push_back({context.packed[i].empty() ? Bytes() : context.packed[i][0]});
    for (size_t j = 1; !context.packed[i].empty() && j < context.nodes[i]->inputs.size(); ++j) {
      const Value& value = context.graph.input(*context.nodes[i], j);
      largest = std::max({largest, value.data->size, value.shape.element_count()});  // 4 bits may be widened to 8
      if (value.type == DataType::kQbint4) {
        group_scales = std::max<uint64_t>(group_scales, value.quantization.scales->size / sizeof(uint16_t));
      } else if (value.quantization.scales) {
        channel_scales = std::max<uint64_t>({channel_scales, value.quantization.scales->size / sizeof(float),
                                             j == 2 ? value.shape.element_count() : 0});
      }
    }
  }
  if (largest == 0) return {};
  TARE_ASSIGN(zeros_, Block::Allocate(largest + uses_.size() * kAlignment, Block::Use::kSparse));
  // Small enough that static int8 accepts it whatever the ratio of its input and output scales.
  channel_scales_.assign(static_cast<size_t>(channel_scales), 0x1p-60f);
  group_scales_.assign(static_cast<size_t>(group_scales), TruncateToBf16(1));
  return {};
}

WeightPointers StoredWeights::PlaceholdersFor(size_t position, DataType weights) const {
  const void* scales = channel_scales_.data();
  if (weights == DataType::kQbint4) scales = group_scales_.data();
  return {zeros_.data() + position * kAlignment, scales, zeros_.data(), channel_scales_.data()};
}

size_t StoredWeights::PositionOf(const void* weights) const {
  size_t position = (reinterpret_cast<uintptr_t>(weights) - reinterpret_cast<uintptr_t>(zeros_.data())) / kAlignment;
  if (position >= uses_.size()) position = std::ranges::find(uses_, weights, &Use::alias) - uses_.begin();
  return position < uses_.size() && !uses_[position].entry.empty() ? position : kMiss;
}

void StoredWeights::Alias(const void* copy, const void* original) {
  if (const size_t position = PositionOf(original); position != kMiss) uses_[position].alias = copy;
}

size_t StoredWeights::LookUp(const void* weights) {
  const size_t position = PositionOf(weights);
  if (position == kMiss) return kMiss;
  Use& use = uses_[position];
  const LayoutTag wanted = layout();
  use.claimed = true;
  use.wrong_layout |= use.entry.size() < sizeof(wanted) ||
                      std::memcmp(use.entry.last(sizeof(wanted)).data(), &wanted, sizeof(wanted)) != 0;
  return position;
}

void* StoredWeights::Reserve(size_t size) {
  Result<Block> block = Block::Allocate(size);
  discarded_ = block.ok() ? *std::move(block) : Block();
  return discarded_.data();
}

size_t StoredWeights::Insert(const void* weights, size_t size) {
  const size_t position = LookUp(weights);
  if (position == kMiss) {
    saw_unknown_weights_ = true;
    return 0;
  }
  uses_[position].wrong_layout |= size + sizeof(LayoutTag) != uses_[position].entry.size();
  return position;
}

Status StoredWeights::FinishBinding(const StepContext& context) {
  zeros_ = {};
  discarded_ = {};
  channel_scales_ = std::vector<float>();
  group_scales_ = std::vector<uint16_t>();
  for (size_t i = 0; i < uses_.size(); ++i) {
    if (uses_[i].entry.empty() || (uses_[i].claimed && !uses_[i].wrong_layout)) continue;
    const Node& node = *context.nodes[i];
    return CacheBypassed(node, ": XNNPACK did not take '", context.graph.name(*context.graph.input(node, 1).data),
                         "' from the cache");
  }
  return saw_unknown_weights_ ? CacheBypassed("XNNPACK packed a constant of its own outside the cache") : Status();
}

}  // namespace tare::xnnpack
