#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "backend/cache/format.h"

namespace tare::cache {

// Which entries a cache file holds, and where: its newest index, plus the records after that.
// Only reads the file, and needs no lock on it. A later record replaces an earlier one with the same key.
class Catalog {
 public:
  // Fails with kUnsupported if the file is not ours.
  static Result<Catalog> Read(const File& file);

  // Reads the records appended since the last call. Unless `locked`, the last one may still be being written.
  Status Refresh(const File& file, bool locked);

  std::optional<Slot> Find(const Digest& key) const;
  // Those that end after `offset`, sorted by key.
  std::vector<Slot> Slots(uint64_t offset = 0) const;

  void Add(const RecordHeader& header, uint64_t offset);
  void DropDamaged(const Slot& slot);
  void NoteHeaderRewritten() { header_is_wrong_ = false; }
  // An index of `slots`, which must be Slots(), has been appended at `offset`.
  void NoteIndex(uint64_t offset, std::vector<Slot> slots);
  void NoteChecked(uint64_t size) { checked_size_ = std::max(checked_size_, size); }
  void NoteSynced(uint64_t size) { synced_size_ = std::max(synced_size_, size); }

  uint64_t file_size() const { return file_size_; }
  uint64_t records_end() const { return records_end_; }
  uint64_t synced_size() const { return synced_size_; }
  // Each record that ends by here is intact or left out of the index, so the header may mark them as synced.
  uint64_t checked_size() const { return checked_size_; }
  uint64_t index_offset() const { return index_offset_; }
  uint32_t next_ordinal() const { return next_ordinal_; }
  // A record at the end of the file whose payload is not all there.
  std::optional<uint64_t> cut_record() const { return cut_record_; }
  bool header_is_wrong() const { return header_is_wrong_; }
  // Whether an index must be appended, to keep readers away from known damage.
  bool needs_index() const { return !damage_.empty() || has_gaps_; }
  // Whether one is needed, or would spare readers a long scan.
  bool wants_index() const;
  // What was found wrong with the file and is not repaired yet, in words.
  const std::vector<std::string>& damage() const { return damage_; }

 private:
  bool ReadIndex(const File& file, uint64_t offset);
  void UseIndex(const RecordHeader& header, uint64_t offset, SharedBytes payload);
  Status Scan(const File& file);
  void Distrust(std::string damage);

  SharedBytes index_bytes_;
  std::span<const Slot> index_;
  std::unordered_map<Digest, std::optional<Slot>, Digest::Hash> changes_;  // since `index_`
  uint64_t index_offset_ = 0;
  bool has_gaps_ = false;

  uint64_t file_size_ = 0;
  uint64_t records_end_ = kHeaderSize;
  uint64_t synced_size_ = 0;
  uint64_t checked_size_ = 0;
  uint32_t next_ordinal_ = 0;
  std::optional<uint64_t> cut_record_;
  bool header_is_wrong_ = false;
  std::vector<std::string> damage_;
};

}  // namespace tare::cache
