#include "backend/cache/catalog.h"

#include <algorithm>

namespace tare::cache {

Result<Catalog> Catalog::Read(const File& file) {
  Catalog catalog;
  TARE_ASSIGN(catalog.file_size_, file.Size());
  TARE_ASSIGN(const HeaderReading reading, ReadFileHeader(file, catalog.file_size_));
  if (reading.state == HeaderReading::State::kForeign) return Unsupported("not a weight cache of this version of Tare");
  // Read the size again: another process may have appended and synced before we read the header.
  TARE_ASSIGN(catalog.file_size_, file.Size());

  catalog.synced_size_ = reading.header.synced_size;
  if (reading.state == HeaderReading::State::kDamaged) catalog.Distrust("the file header is damaged");
  if (catalog.synced_size_ > catalog.file_size_) {
    catalog.Distrust(Concat("the file was cut from ", catalog.synced_size_, " to ", catalog.file_size_, " bytes"));
  } else if (reading.header.index_offset != 0 && !catalog.ReadIndex(file, reading.header.index_offset)) {
    catalog.Distrust("the index is damaged");
  }
  TARE_TRY(catalog.Scan(file));
  return catalog;
}

// Without its header and index, the file may show entries that were known to be torn, so all get checked.
void Catalog::Distrust(std::string damage) {
  damage_.push_back(std::move(damage));
  synced_size_ = checked_size_ = 0;
  header_is_wrong_ = true;
}

bool Catalog::ReadIndex(const File& file, uint64_t offset) {
  const std::optional<RecordHeader> header = ReadRecordHeader(file, offset);
  if (!header || header->kind != RecordKind::kIndex || !Fits(offset, RecordSize(header->size), file_size_))
    return false;
  Result<SharedBytes> payload = file.Map(offset + kHeaderSize, PaddedSize(header->size));
  if (!payload.ok()) {
    synced_size_ = 0;  // the file is sound, but must be scanned like one without an index
    return true;
  }
  if (ChecksumOf(payload->bytes) != header->payload_checksum) return false;
  UseIndex(*header, offset, *std::move(payload));
  return true;
}

void Catalog::UseIndex(const RecordHeader& header, uint64_t offset, SharedBytes payload) {
  index_bytes_ = std::move(payload);
  index_ = {reinterpret_cast<const Slot*>(index_bytes_.bytes.data()), static_cast<size_t>(header.size / sizeof(Slot))};
  index_offset_ = offset;
  Add(header, offset);
  changes_.clear();
  has_gaps_ = false;
}

void Catalog::NoteIndex(uint64_t offset, std::vector<Slot> slots) {
  const auto owner = std::make_shared<const std::vector<Slot>>(std::move(slots));
  const Bytes payload = std::as_bytes(std::span(*owner));
  UseIndex({.kind = RecordKind::kIndex, .ordinal = next_ordinal_, .size = payload.size()}, offset, {payload, owner});
  damage_.clear();
}

Status Catalog::Refresh(const File& file, bool locked) {
  TARE_ASSIGN(const uint64_t size, file.Size());
  if (size == file_size_ && !locked) return {};
  if (size < records_end_) {
    TARE_ASSIGN(*this, Read(file));
    return {};
  }
  file_size_ = size;
  return Scan(file);
}

// Stops after the last whole record, so whatever follows it is looked at again next time.
Status Catalog::Scan(const File& file) {
  cut_record_.reset();
  while (true) {
    TARE_ASSIGN(const std::optional<FoundRecord> next, NextRecord(file, records_end_, file_size_));
    const uint64_t gap_end = next ? next->offset : file_size_;
    if (records_end_ < std::min(gap_end, synced_size_)) {
      Distrust(Concat("the record at byte ", records_end_, " has a damaged header"));
    }
    if (!next) return {};
    if (!Fits(next->offset, RecordSize(next->header.size), file_size_)) {
      cut_record_ = next->offset;
      return {};
    }
    Add(next->header, next->offset);
  }
}

void Catalog::Add(const RecordHeader& header, uint64_t offset) {
  if (header.kind == RecordKind::kEntry) changes_[header.key] = Slot{header.key, offset, header.size, header.base_key};
  has_gaps_ |= offset != records_end_;
  records_end_ = offset + RecordSize(header.size);
  file_size_ = std::max(file_size_, records_end_);
  next_ordinal_ = header.ordinal + 1;
  cut_record_.reset();
}

std::optional<Slot> Catalog::Find(const Digest& key) const {
  if (const auto change = changes_.find(key); change != changes_.end()) return change->second;
  const auto slot = std::ranges::lower_bound(index_, key, {}, &Slot::key);
  return slot != index_.end() && slot->key == key ? std::optional(*slot) : std::nullopt;
}

std::vector<Slot> Catalog::Slots(uint64_t offset) const {
  std::vector<Slot> slots;
  for (const Slot& slot : index_) {
    if (slot.end() > offset && !changes_.contains(slot.key)) slots.push_back(slot);
  }
  for (const auto& [key, slot] : changes_) {
    if (slot && slot->end() > offset) slots.push_back(*slot);
  }
  std::ranges::sort(slots, {}, &Slot::key);
  return slots;
}

void Catalog::DropDamaged(const Slot& slot) {
  const std::optional<Slot> current = Find(slot.key);
  if (!current || current->offset != slot.offset) return;
  damage_.push_back(Concat("entry ", slot.key, " at byte ", slot.offset, " is damaged"));
  changes_[slot.key].reset();
}

bool Catalog::wants_index() const {
  // Growing the threshold with the index keeps the bytes of all past indexes in proportion to the last.
  constexpr size_t kCheapToScan = 64, kGrowthDivisor = 16;
  return needs_index() || changes_.size() > kCheapToScan + index_.size() / kGrowthDivisor;
}

}  // namespace tare::cache
