#include "backend/cache/format.h"

#include <algorithm>

namespace tare::cache {
namespace {

// A header's checksum is taken with its offset standing in the checksum's place.
template <typename Header>
uint64_t HeaderChecksum(Header header, uint64_t offset) {
  header.checksum = offset;
  return ChecksumOf(BytesOf(header));
}

bool IsUnwritten(Bytes whole_file) {
  const FileHeader fresh;
  const size_t compared = std::min(whole_file.size(), fresh.magic.size());
  return std::ranges::equal(whole_file.first(compared), BytesOf(fresh).first(compared)) ||
         std::ranges::all_of(whole_file, [](std::byte byte) { return byte == std::byte{0}; });
}

}  // namespace

Result<HeaderReading> ReadFileHeader(const File& file, uint64_t file_size) {
  using enum HeaderReading::State;
  FileHeader found;
  const std::span<std::byte> bytes = WritableBytesOf(found).first(std::min(file_size, kHeaderSize));
  TARE_TRY(file.Read(0, bytes));

  const FileHeader fresh;
  if (file_size >= kHeaderSize && found.magic == fresh.magic && found.checksum == HeaderChecksum(found, 0)) {
    return found.version == kFormatVersion ? HeaderReading{kIntact, found} : HeaderReading{kForeign};
  }
  if (file_size <= kHeaderSize && IsUnwritten(bytes)) return HeaderReading{kUnwritten};
  const std::string_view magic(fresh.magic.data(), fresh.magic.size());
  if (HasTag(bytes, 0, magic.substr(0, 8)) || HasTag(bytes, 8, magic.substr(8))) return HeaderReading{kDamaged};
  // A disk block that was lost reads as zeros, and may have held the first records too. So search further then.
  constexpr uint64_t kReachAfterZeros = 256 << 20;
  const uint64_t reach = IsUnwritten(bytes) ? kReachAfterZeros : 2 * kHeaderSize;
  TARE_ASSIGN(const std::optional<FoundRecord> record, NextRecord(file, kHeaderSize, std::min(file_size, reach)));
  return HeaderReading{record ? kDamaged : kForeign};
}

Status WriteFileHeader(File& file, FileHeader header) {
  header.checksum = HeaderChecksum(header, 0);
  return file.Write(0, BytesOf(header));
}

std::optional<RecordHeader> ParseRecordHeader(Bytes bytes, uint64_t offset) {
  const auto header = LoadUnaligned<RecordHeader>(bytes, 0);
  const bool known = header.kind == RecordKind::kEntry || header.kind == RecordKind::kIndex;
  constexpr uint64_t kLargest = uint64_t{1} << 56;  // keeps sums of offsets and sizes from wrapping
  if (!known || header.checksum != HeaderChecksum(header, offset) || header.size > kLargest) return std::nullopt;
  return header;
}

std::optional<RecordHeader> ReadRecordHeader(const File& file, uint64_t offset) {
  std::array<std::byte, kHeaderSize> bytes;
  if (offset % kAlignment != 0 || !file.Read(offset, bytes).ok()) return std::nullopt;
  return ParseRecordHeader(bytes, offset);
}

Result<std::optional<FoundRecord>> NextRecord(const File& file, uint64_t from, uint64_t end) {
  if (from + kHeaderSize > end) return std::nullopt;
  if (const std::optional<RecordHeader> header = ReadRecordHeader(file, from)) return FoundRecord{from, *header};
  constexpr size_t kScanBytes = 32 << 10;  // small enough to come from the heap
  TARE_ASSIGN(const Block buffer, Block::Allocate(kScanBytes));
  for (uint64_t at = from; at + kHeaderSize <= end; at += buffer.size()) {
    const std::span<std::byte> piece = buffer.bytes().first(std::min<uint64_t>(buffer.size(), end - at));
    if (!file.Read(at, piece).ok()) break;  // a writer took back a failed append
    for (size_t i = 0; i + kHeaderSize <= piece.size(); i += kAlignment) {
      if (const auto header = ParseRecordHeader(piece.subspan(i), at + i)) return FoundRecord{at + i, *header};
    }
  }
  return std::nullopt;
}

std::optional<RecordHeader> ReadEntryHeader(const File& file, const Slot& slot) {
  const std::optional<RecordHeader> header = ReadRecordHeader(file, slot.offset);
  const bool matches =
      header && header->kind == RecordKind::kEntry && header->key == slot.key && header->size == slot.size;
  return matches ? header : std::nullopt;
}

Status WriteRecordHeader(File& file, uint64_t offset, RecordHeader header) {
  header.checksum = HeaderChecksum(header, offset);
  return file.Write(offset, BytesOf(header));
}

Status WriteRecord(File& file, uint64_t offset, const RecordHeader& header, const Block& payload, uint64_t piece_size) {
  uint64_t at = offset + kHeaderSize;
  for (Bytes rest = Padded(payload); !rest.empty();) {
    const size_t size = std::min<uint64_t>(rest.size(), piece_size - at % piece_size);
    TARE_TRY(file.Write(at, rest.first(size)));
    rest = rest.subspan(size);
    at += size;
  }
  return WriteRecordHeader(file, offset, header);
}

Status WriteIndex(File& file, uint64_t offset, uint32_t ordinal, std::span<const Slot> slots) {
  TARE_ASSIGN(const Block payload, Block::CopyOf(std::as_bytes(slots)));
  const RecordHeader header{.kind = RecordKind::kIndex,
                            .ordinal = ordinal,
                            .size = payload.size(),
                            .payload_checksum = ChecksumOf(Padded(payload))};
  return WriteRecord(file, offset, header, payload);
}

Result<bool> IsEntryIntact(const File& file, const Slot& slot, File* copy_to, uint64_t copy_offset) {
  const std::optional<RecordHeader> header = ReadEntryHeader(file, slot);
  if (!header) return false;
  const uint64_t end = RecordSize(slot.size);
  // Large writes make for large pages. A check alone is quickest in pieces that stay in the CPU's cache.
  constexpr uint64_t kCopyPieceBytes = 1 << 20, kCheckPieceBytes = 128 << 10;
  TARE_ASSIGN(const Block buffer,
              Block::Allocate(std::min(end, copy_to != nullptr ? kCopyPieceBytes : kCheckPieceBytes)));
  DigestStream digest;
  for (uint64_t at = kHeaderSize; at < end; at += buffer.size()) {
    const std::span<std::byte> piece = buffer.bytes().first(std::min<uint64_t>(buffer.size(), end - at));
    if (!file.Read(slot.offset + at, piece).ok()) return false;
    digest.Add(piece);
    if (copy_to != nullptr) TARE_TRY(copy_to->Write(copy_offset + at, piece));
  }
  return digest.Finish().low == header->payload_checksum;
}

}  // namespace tare::cache
