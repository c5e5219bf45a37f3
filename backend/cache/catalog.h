#pragma once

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

  // Takes in what was appended since. A writer may be midway unless `locked`.
  Status Refresh(const File& file, bool locked);

  std::optional<Slot> Find(const Digest& key) const;
  std::vector<Slot> Slots() const;  // sorted by key

  void Add(const RecordHeader& header, uint64_t offset);
  void DropDamaged(const Slot& slot);
  void NoteHeaderRewritten() { header_is_wrong_ = false; }

  uint64_t file_size() const { return file_size_; }
  uint64_t records_end() const { return records_end_; }
  uint64_t synced_size() const { return synced_size_; }
  uint32_t next_ordinal() const { return next_ordinal_; }
  // A record at the end of the file whose payload is not all there.
  std::optional<uint64_t> cut_record() const { return cut_record_; }
  bool header_is_wrong() const { return header_is_wrong_; }
  // Whether readers would otherwise scan too much, or meet known damage again.
  bool wants_index() const;
  // What was found wrong with the file and is not repaired yet, in words.
  const std::vector<std::string>& damage() const { return damage_; }

 private:
  bool ReadIndex(const File& file, uint64_t offset);
  Status Scan(const File& file);
  void Distrust(std::string damage);

  SharedBytes index_bytes_;
  std::span<const Slot> index_;
  std::unordered_map<Digest, std::optional<Slot>, Digest::Hash> changes_;  // since `index_`
  bool has_gaps_ = false;

  uint64_t file_size_ = 0;
  uint64_t records_end_ = kHeaderSize;
  uint64_t synced_size_ = 0;
  uint32_t next_ordinal_ = 0;
  std::optional<uint64_t> cut_record_;
  bool header_is_wrong_ = false;
  std::vector<std::string> damage_;
};

}  // namespace tare::cache
