#include "backend/packed/stored_layout.h"

#include <algorithm>
#include <vector>

#include "kernels/columns.h"
#include "kernels/read_back.h"

namespace tare {
namespace {

constexpr const kernels::CodeOrder* kReleasedOrders[] = {&kernels::kLineOrder, &kernels::kSdotOrder,
                                                         &kernels::kSmmlaOrder};

const kernels::CodeOrder* OrderOf(const StoredLayout& layout) {
  const auto* found = std::ranges::find(kReleasedOrders, layout.id, &kernels::CodeOrder::id);
  return found != std::end(kReleasedOrders) ? *found : nullptr;
}

kernels::WeightShape WeightShapeOf(const StoredLayout& layout) {
  return {*WeightFormatOf(layout.type), static_cast<size_t>(layout.channels), layout.depth, layout.group_size};
}

uint64_t FloatBytes(const StoredLayout& layout) { return layout.type == DataType::kFp32 ? 4 : 2; }

template <typename Element>
void ReadBackFloats(const StoredLayout& layout, const std::byte* panels, size_t channels, std::byte* runs) {
  const size_t lanes = layout.panel_channels, panel_bytes = layout.panel_bytes();
  for (size_t channel = 0; channel < channels; ++channel) {
    const std::byte* weights = panels + channel / lanes * panel_bytes + lanes * sizeof(float);
    for (size_t i = 0; i < layout.depth; ++i) {
      const size_t to = layout.transposed ? i * channels + channel : channel * layout.depth + i;
      std::memcpy(runs + to * sizeof(Element), weights + (i * lanes + channel % lanes) * sizeof(Element),
                  sizeof(Element));
    }
  }
}

void ReadBackQuantized(const StoredLayout& layout, size_t source, const std::byte* panels, size_t channels,
                       std::byte* rows) {
  const kernels::WeightShape shape = WeightShapeOf(layout);
  const size_t row_bytes = layout.SourceBytes(source) / layout.channels;
  std::vector<std::byte> in_lines;
  for (size_t first = 0; first < channels; first += kernels::kPanelChannels, panels += shape.panel_bytes()) {
    const size_t count = std::min(kernels::kPanelChannels, channels - first);
    std::byte* out = rows + first * row_bytes;
    if (source == 0) {
      in_lines.assign(panels, panels + shape.panel_bytes());
      kernels::MoveIntoLines(*OrderOf(layout), shape, in_lines.data());
      kernels::ReadBackCodes(shape, layout.zero_point, in_lines.data(), count, out);
    } else if (source == 1) {
      kernels::ReadBackScales(shape, panels, count, out);
    } else {
      kernels::ReadBackBias(panels, count, out);
    }
  }
}

}  // namespace

StoredLayout StoredLayout::OfQuantized(const kernels::CodeOrder& order, const kernels::WeightShape& shape,
                                       int32_t zero_point, uint8_t whole_sources) {
  return {.id = order.id,
          .channels = shape.channels,
          .panel_channels = kernels::kPanelChannels,
          .depth = static_cast<uint32_t>(shape.depth),
          .type = TypeOf(shape.format),
          .group_size = static_cast<uint32_t>(shape.group_size),
          .zero_point = zero_point,
          .whole_sources = whole_sources};
}

Result<StoredLayout> StoredLayout::Checked() const {
  constexpr uint64_t kMostElements = uint64_t{1} << 48;  // keeps every size from wrapping
  StoredLayout layout = *this;
  bool is_sound = false;
  if (id == kVerbatim) {
    layout.id = kVerbatim;
    is_sound = panel_channels == 1 && depth == 1 && !transposed;
  } else if (id == kFloatPanels) {
    layout.id = kFloatPanels;
    constexpr uint32_t kMaxPanelChannels = 256;  // far above any kernel set's, and bounds a damaged file's
    is_sound =
        (type == DataType::kFp32 || type == DataType::kFp16) && panel_channels - 1 < kMaxPanelChannels && depth != 0;
  } else if (const kernels::CodeOrder* order = OrderOf(*this)) {
    layout.id = order->id;
    is_sound = static_cast<size_t>(type) < kDataTypeCount && WeightFormatOf(type) && !transposed &&
               panel_channels == kernels::kPanelChannels && WeightShapeOf(*this).CanBePacked();
  } else {
    return Unsupported("its weights are in the layout '", id, "', which this version of Tare does not know");
  }
  if (!is_sound || (channels == 0 && id != kVerbatim) || channels > kMostElements / depth)
    return BadModel("a layout makes no sense");
  return layout;
}

uint64_t StoredLayout::panel_bytes() const {
  if (id == kVerbatim) return 1;
  if (id == kFloatPanels) return (sizeof(float) + depth * FloatBytes(*this)) * panel_channels;
  return WeightShapeOf(*this).panel_bytes();
}

uint64_t StoredLayout::BytesOf(uint64_t some_channels) const {
  return RoundUp(some_channels, panel_channels) / panel_channels * panel_bytes();
}

uint64_t StoredLayout::ChannelsIn(uint64_t bytes) const {
  return std::max<uint64_t>(bytes / panel_bytes(), 1) * panel_channels;
}

uint64_t StoredLayout::SourceBytes(size_t source) const {
  if (id == kVerbatim) return source == 0 ? channels : 0;
  if (id == kFloatPanels) return source == 0 ? channels * depth * FloatBytes(*this) : 0;
  const kernels::WeightShape shape = WeightShapeOf(*this);
  const size_t by_source[] = {kernels::CodesCanBeReadBack(shape) ? shape.source_row_bytes() : 0,
                              kernels::ScaleRowBytes(shape), sizeof(float)};
  return source < std::size(by_source) ? channels * by_source[source] : 0;
}

Runs StoredLayout::RunsOf(size_t source, uint64_t source_bytes, Stripe stripe) const {
  const uint64_t count = transposed && source == 0 ? depth : 1, each = source_bytes / channels / count;
  return {.offset = stripe.first * each, .size = stripe.channels * each, .count = count, .stride = channels * each};
}

void StoredLayout::ReadBack(size_t source, const std::byte* panels, uint64_t stripe_channels, std::byte* runs) const {
  if (id == kVerbatim) {
    std::memcpy(runs, panels, stripe_channels);
  } else if (id == kFloatPanels) {
    (type == DataType::kFp32 ? ReadBackFloats<uint32_t> : ReadBackFloats<uint16_t>)(*this, panels, stripe_channels,
                                                                                    runs);
  } else {
    ReadBackQuantized(*this, source, panels, stripe_channels, runs);
  }
}

}  // namespace tare
