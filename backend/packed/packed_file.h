#pragma once

// A packed model replaces its source, so the weights are on disk once and the first launch packs nothing. It holds the
// source files with their weights cut out, and those weights as cache entries. Packing is lossless, so a CPU that needs
// another layout, or a later release with other passes, restores the source's bytes and loads as usual.

#include <pthreadpool.h>

#include <atomic>
#include <unordered_map>

#include "backend/cache/cache_file.h"
#include "backend/packed/packed_table.h"

namespace tare {

// An open packed model: a read-only layer of the weight cache, from which its source files can be read back. No byte
// is given out unchecked, except by InPlace. Calls may overlap.
class PackedFile : public std::enable_shared_from_this<PackedFile> {
 public:
  using Entry = PackedTable::Entry;

  // `head` is the first 64 bytes of a .tare or a .pte file.
  static bool LooksPacked(Bytes head);
  static Result<std::shared_ptr<const PackedFile>> Open(const ModelBytes& file);

  const PackedTable& table() const { return table_; }

  // The model that was packed, and then its data files. They keep this alive.
  std::vector<ModelBytes> SourceFiles() const;

  // Null unless the entry is here and can be used where it lies: aligned, and in memory that can be held on to.
  const Entry* Find(const Digest& key, const StoredLayout& layout) const;
  CacheEntry InPlace(const Entry& entry) const {
    return {bytes_.view.Slice(entry.offset, entry.layout.bytes()), bytes_.is_mapped};
  }

  struct Range {
    uint64_t offset = 0;
    uint64_t size = 0;
    bool maps_pages = false;  // all will be used in place. Other ranges are read, and leave nothing in memory
  };
  // A chunk that has passed is not checked again.
  Status Check(std::span<const Range> ranges, pthreadpool_t pool) const;
  Status CheckAll(pthreadpool_t pool) const;
  Result<SharedBytes> Read(uint64_t offset, uint64_t size) const;

  PackedFile(ModelBytes bytes, PackedTable table, uint64_t body_end);

 private:
  // The part of `range` from its first unchecked chunk to its last, in whole chunks.
  Range UncheckedPart(const Range& range) const;
  Status CheckChunks(uint64_t offset, Bytes chunks) const;

  ModelBytes bytes_;
  PackedTable table_;
  uint64_t body_end_;
  std::unordered_map<Digest, const Entry*, Digest::Hash> by_key_;
  mutable std::vector<std::atomic<bool>> has_passed_;  // by chunk
};

}  // namespace tare
