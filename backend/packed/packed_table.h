#pragma once

// The header and the table of a packed model. docs/packed-models.md describes the format.

#include <vector>

#include "backend/formats/model_bytes.h"
#include "backend/packed/stored_layout.h"

namespace tare {

// A packed model is the only copy of its weights, so nothing here can mend it.
template <typename... Parts>
Status PackedModelDamaged(const Parts&... cause) {
  return BadModel("the packed model is damaged: ", cause..., "; fetch it again");
}

// Offsets count from its start. The first four fields lie as in a TareFileHeader.
struct PackedHeader {
  static constexpr uint64_t kVersion = 2;

  std::array<char, 8> magic = {'T', 'a', 'r', 'e', 'M', 'o', 'd', 'l'};
  uint64_t version = kVersion;
  uint64_t table_offset = 0;
  uint64_t table_size = 0;
  Digest digest;          // of this header with zeros here, and then the table
  Digest wrapper_digest;  // of what a .pte has before this header; zeros in a .tare file

  Digest DigestWith(Bytes table) const;
};
static_assert(sizeof(PackedHeader) == 64);

struct PackedTable {
  static constexpr uint64_t kChunkBytes = 16 << 10;

  struct Hole {
    uint64_t offset = 0;
    uint64_t size = 0;
    uint32_t entry = 0;
    uint32_t source = 0;

    uint64_t end() const { return offset + size; }
  };
  struct KnownDigest {
    uint64_t offset = 0;
    uint64_t size = 0;
    Digest digest;

    std::pair<uint64_t, uint64_t> range() const { return {offset, size}; }
  };
  struct SourceFile {
    uint64_t size = 0;
    uint64_t remainder_offset = 0;
    std::vector<Hole> holes;
    std::vector<KnownDigest> digests;

    uint64_t remainder_bytes() const;
  };
  struct Entry {
    Digest key;
    uint64_t offset = 0;
    StoredLayout layout;
  };

  std::string target;
  std::string code_order;
  uint64_t device_bytes = 0;
  std::vector<SourceFile> files;
  std::vector<Entry> entries;
  std::vector<uint64_t> checksums;

  // Where the chunk that `offset` is in, or the next, begins. The header is in none.
  static uint64_t ChunkStart(uint64_t chunk) { return std::max<uint64_t>(chunk * kChunkBytes, sizeof(PackedHeader)); }
  static uint64_t ChunksBefore(uint64_t offset) { return RoundUp(offset, kChunkBytes) / kChunkBytes; }
  static uint64_t ChecksumOf(Bytes chunk) { return DigestOf(chunk).low; }

  SharedBytes Serialize() const;
  // All that the result points to lies before `body_end`, and each hole is the size of what fills it.
  static Result<PackedTable> Parse(ModelBytes bytes, uint64_t body_end);
};

}  // namespace tare
