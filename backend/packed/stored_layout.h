#pragma once

#include <string_view>

#include "backend/base/bytes.h"
#include "backend/base/status.h"
#include "backend/graph/data_type.h"
#include "kernels/layout.h"

namespace tare {

// Some of an entry's channels, from the start of a panel on.
struct Stripe {
  uint64_t first = 0;
  uint64_t channels = 0;
};

// Where a stripe lies in one of its entry's sources.
struct Runs {
  uint64_t offset = 0;
  uint64_t size = 0;  // of each
  uint64_t count = 1;
  uint64_t stride = 0;
};

// How a cache entry holds its sources: as a row of panels, each with all that there is of a few channels. So it can be
// packed a stripe at a time, and any CPU can read the sources back.
//
// Packed models hold such entries in place of their sources. A layout that was released must stay readable for good.
struct StoredLayout {
  static constexpr std::string_view kVerbatim = "verbatim";    // each byte is a channel, and a panel
  static constexpr std::string_view kFloatPanels = "lanes.1";  // fp32 biases, and then [depth, panel_channels] weights

  std::string_view id = kVerbatim;  // or that of a kernels::CodeOrder. Names a constant string
  uint64_t channels = 0;
  uint32_t panel_channels = 1;
  uint32_t depth = 1;
  DataType type = DataType::kFp32;  // of the weights in the panels
  uint32_t group_size = 0;
  int32_t zero_point = 0;
  bool transposed = false;  // the source's weights are [depth, channels]
  // Not stored.
  uint8_t whole_sources = 0;  // how many of the job's first sources can be read back
  uint8_t alignment = 4;      // that its readers need. An APK gives a file no more than 4

  static StoredLayout OfQuantized(const kernels::CodeOrder& order, const kernels::WeightShape& shape,
                                  int32_t zero_point, uint8_t whole_sources);
  // Validates a layout from a file, and gives a copy whose `id` is static. The other functions require a valid one.
  Result<StoredLayout> Checked() const;

  uint64_t panel_bytes() const;
  uint64_t BytesOf(uint64_t some_channels) const;
  uint64_t bytes() const { return BytesOf(channels); }
  // Whole panels of about `bytes`, and at least one.
  uint64_t ChannelsIn(uint64_t bytes) const;

  // Sources are numbered as in the job: weights, scales, bias. 0 for one that cannot be read back.
  uint64_t SourceBytes(size_t source) const;
  Runs RunsOf(size_t source, uint64_t source_bytes, Stripe stripe) const;
  // Writes a stripe's runs end to end. `panels` starts with the stripe's first.
  void ReadBack(size_t source, const std::byte* panels, uint64_t stripe_channels, std::byte* runs) const;
};

}  // namespace tare
