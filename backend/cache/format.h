#pragma once

// The cache file: a FileHeader, then records, each a RecordHeader and a padded payload.
// docs/cache-format.md gives every byte and the order in which they are written.

#include <array>
#include <optional>

#include "backend/base/block.h"
#include "backend/base/digest.h"
#include "backend/base/file_system.h"

namespace tare::cache {

inline constexpr uint32_t kFormatVersion = 1;
inline constexpr uint64_t kHeaderSize = 64;

// Payloads end in zeros that kernels may read past their weights. A Block has the same padding.
constexpr uint64_t PaddedSize(uint64_t size) { return RoundUp(size, kAlignment) + kAlignment; }
constexpr uint64_t RecordSize(uint64_t payload_size) { return kHeaderSize + PaddedSize(payload_size); }
inline Bytes Padded(const Block& block) { return {block.data(), static_cast<size_t>(PaddedSize(block.size()))}; }

inline uint64_t ChecksumOf(Bytes bytes) { return DigestOf(bytes).low; }

struct FileHeader {
  // Two words, so that one damaged byte leaves the other to recognize the file by.
  std::array<char, 16> magic = {'T', 'a', 'r', 'e', 'P', 'a', 'c', 'k', 'W', 'e', 'i', 'g', 'h', 't', 's', '\n'};
  uint64_t version = kFormatVersion;
  uint64_t synced_size = 0;   // records that end by here reached the disk whole
  uint64_t index_offset = 0;  // of the newest index record, or 0
  std::array<uint64_t, 2> reserved{};
  uint64_t checksum = 0;
};

enum class RecordKind : uint32_t {
  kEntry = 0x544e4554,  // "TENT"
  kIndex = 0x58444954,  // "TIDX": the payload is a Slot for each live entry before it, sorted by key
};

struct RecordHeader {
  RecordKind kind = RecordKind::kEntry;
  uint32_t ordinal = 0;  // counts the file's records, and is this one's place in the use log
  Digest key;
  uint64_t size = 0;              // of the payload, without padding
  uint64_t payload_checksum = 0;  // with padding
  uint64_t base_key = 0;          // the key without the packer
  uint64_t used_at = 0;           // microseconds since 1970
  uint64_t checksum = 0;          // covers the record's offset too, so a payload cannot pass for a header
};

struct Slot {
  Digest key;
  uint64_t offset = 0;  // of the record
  uint64_t size = 0;
  uint64_t base_key = 0;

  uint64_t end() const { return offset + RecordSize(size); }
};

static_assert(sizeof(FileHeader) == kHeaderSize && sizeof(RecordHeader) == kHeaderSize && sizeof(Slot) == 40);

struct HeaderReading {
  enum class State {
    kIntact,
    kUnwritten,  // a new file, or one whose first write never finished
    kDamaged,
    kForeign,  // not ours, or of a later format
  };
  State state;
  FileHeader header;  // the default one unless intact
};

Result<HeaderReading> ReadFileHeader(const File& file, uint64_t file_size);
Status WriteFileHeader(File& file, FileHeader header);

std::optional<RecordHeader> ParseRecordHeader(Bytes bytes, uint64_t offset);
std::optional<RecordHeader> ReadRecordHeader(const File& file, uint64_t offset);
struct FoundRecord {
  uint64_t offset;
  RecordHeader header;
};

// The first record header in [from, end). It is normally at `from`; after damage or a dead writer it is further on.
Result<std::optional<FoundRecord>> NextRecord(const File& file, uint64_t from, uint64_t end);
// The header of the entry that a slot names, if that entry is really there.
std::optional<RecordHeader> ReadEntryHeader(const File& file, const Slot& slot);
Status WriteRecordHeader(File& file, uint64_t offset, RecordHeader header);
// The header goes last, so a writer that dies leaves no record. No write crosses a multiple of `piece_size`.
Status WriteRecord(File& file, uint64_t offset, const RecordHeader& header, const Block& payload,
                   uint64_t piece_size = UINT64_MAX);
Status WriteIndex(File& file, uint64_t offset, uint32_t ordinal, std::span<const Slot> slots);

// Reads an entry a piece at a time and checks it. With `copy_to`, also writes its payload there, as a record at
// `copy_offset`. Only a failed write is an error: what cannot be read is not intact.
Result<bool> IsEntryIntact(const File& file, const Slot& slot, File* copy_to = nullptr, uint64_t copy_offset = 0);

}  // namespace tare::cache
