#include "backend/packed/restored_source.h"

namespace tare {
namespace {

class RestoredFile final : public Source {
 public:
  RestoredFile(std::shared_ptr<const PackedFile> packed, const PackedTable::SourceFile& file)
      : packed_(std::move(packed)), file_(file), bytes_in_holes_(1) {
    for (const Hole& hole : file.holes) bytes_in_holes_.push_back(bytes_in_holes_.back() + hole.size);
  }

  Result<SharedBytes> Read(uint64_t offset, uint64_t size) const override { return Assemble(offset, size, true); }
  Result<SharedBytes> ReadTables(uint64_t offset, uint64_t size) const override {
    return Assemble(offset, size, false);
  }
  std::optional<Digest> KnownDigest(uint64_t offset, uint64_t size) const override {
    const std::pair range(offset, size);
    const auto found = std::ranges::lower_bound(file_.digests, range, {}, &PackedTable::KnownDigest::range);
    return found != file_.digests.end() && found->range() == range ? std::optional(found->digest) : std::nullopt;
  }

 private:
  using Hole = PackedTable::Hole;

  static constexpr uint64_t kPieceBytes = 32 << 10;

  Result<SharedBytes> Assemble(uint64_t offset, uint64_t size, bool fills_holes) const {
    if (!Fits(offset, size, file_.size)) return BadModel("a constant runs past the end of its file");
    TARE_ASSIGN(Block block, Block::Allocate(size, fills_holes ? Block::Use::kWhole : Block::Use::kSparse));
    const uint64_t end = offset + size;
    size_t next = std::ranges::upper_bound(file_.holes, offset, {}, &Hole::end) - file_.holes.begin();
    for (uint64_t at = offset, length = 0; at < end; at += length) {
      std::byte* out = block.data() + (at - offset);
      if (next < file_.holes.size() && file_.holes[next].offset <= at) {
        const Hole& hole = file_.holes[next++];
        length = std::min(hole.end(), end) - at;
        if (fills_holes) TARE_TRY(ReadBack(hole, at - hole.offset, {out, static_cast<size_t>(length)}));
      } else {
        length = std::min({next < file_.holes.size() ? file_.holes[next].offset : end, end, at + kPieceBytes}) - at;
        TARE_ASSIGN(const SharedBytes kept, packed_->Read(file_.remainder_offset + at - bytes_in_holes_[next], length));
        std::ranges::copy(kept.bytes, out);
      }
    }
    return std::move(block).Share();
  }

  // Fills `out` with the hole's bytes from `offset` on.
  Status ReadBack(const Hole& hole, uint64_t offset, std::span<std::byte> out) const {
    const auto& [key, entry_offset, layout] = packed_->table().entries[hole.entry];
    const uint64_t end = offset + out.size(), channel_bytes = hole.size / layout.channels;
    // Every channel has a share in each row of transposed weights.
    const uint64_t first = layout.transposed ? 0 : offset / channel_bytes;
    const uint64_t last = layout.transposed ? layout.channels - 1 : (end - 1) / channel_bytes;
    const uint64_t step = layout.ChannelsIn(kPieceBytes);
    std::vector<std::byte> restored;
    for (uint64_t channel = first - first % layout.panel_channels; channel <= last; channel += step) {
      const Stripe stripe{channel, std::min(step, last + 1 - channel)};
      TARE_ASSIGN(const SharedBytes panels,
                  packed_->Read(entry_offset + layout.BytesOf(channel), layout.BytesOf(stripe.channels)));
      const Runs runs = layout.RunsOf(hole.source, hole.size, stripe);
      restored.resize(runs.count * runs.size);
      layout.ReadBack(hole.source, panels.bytes.data(), stripe.channels, restored.data());
      for (uint64_t run = 0, start = runs.offset; run < runs.count; ++run, start += runs.stride) {
        const uint64_t from = std::max(start, offset), to = std::min(start + runs.size, end);
        if (from < to) std::memcpy(&out[from - offset], &restored[run * runs.size + from - start], to - from);
      }
    }
    return {};
  }

  std::shared_ptr<const PackedFile> packed_;
  const PackedTable::SourceFile& file_;
  std::vector<uint64_t> bytes_in_holes_;  // before each hole, and then in all
};

}  // namespace

std::shared_ptr<const Source> RestoredSource(std::shared_ptr<const PackedFile> packed,
                                             const PackedTable::SourceFile& file) {
  return std::make_shared<RestoredFile>(std::move(packed), file);
}

}  // namespace tare
