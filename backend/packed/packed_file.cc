#include "backend/packed/packed_file.h"

#include "backend/base/thread_pool.h"
#include "backend/formats/tare_file.h"
#include "backend/packed/program_marks.h"
#include "backend/packed/restored_source.h"

namespace tare {
namespace {

constexpr uint64_t kChunkBytes = PackedTable::kChunkBytes;

Result<Digest> DigestOfFile(const ModelBytes& bytes) {
  DigestStream stream;
  TARE_TRY(ReadInPieces(bytes.AsConstant({}), kCacheSizedPiece, [&](const SharedBytes& piece) {
    stream.Add(piece.bytes);
    return Status();
  }));
  return stream.Finish();
}

}  // namespace

bool PackedFile::LooksPacked(Bytes head) {
  if (head.size() < sizeof(PackedHeader)) return false;
  if (LooksLikeTareFile(head)) return LoadUnaligned<PackedHeader>(head, 0).version == PackedHeader::kVersion;
  return PackedProgramHeader::IsIn(head);
}

Result<std::shared_ptr<const PackedFile>> PackedFile::Open(const ModelBytes& file) {
  TARE_ASSIGN(SharedBytes head, file.Head(sizeof(PackedHeader)));
  const uint64_t start = PackedProgramHeader::IsIn(head.bytes) ? PackedProgramHeader::In(head.bytes).model_offset : 0;
  if (!Fits(start, sizeof(PackedHeader), file.size())) return PackedModelDamaged("it is cut short");
  TARE_ASSIGN(ModelBytes bytes, file.Part(start, file.size() - start, "the model"));
  TARE_ASSIGN(head, bytes.Head(sizeof(PackedHeader)));
  const auto header = LoadUnaligned<PackedHeader>(head.bytes, 0);
  if (LooksLikeTareFile(head.bytes) && header.version > PackedHeader::kVersion) return UnknownVersion(header.version);
  if (header.table_offset < sizeof(header) || !Fits(header.table_offset, header.table_size, bytes.size())) {
    return PackedModelDamaged("it is cut short");
  }

  TARE_ASSIGN(ModelBytes table_bytes, bytes.Part(header.table_offset, header.table_size, "the table"));
  TARE_ASSIGN(table_bytes, table_bytes.Detached());
  if (header.DigestWith(table_bytes.view.bytes) != header.digest) return PackedModelDamaged("its table has changed");
  if (start != 0) {
    TARE_ASSIGN(const Digest wrapper, DigestOfFile(*file.Part(0, start, "the program")));
    if (wrapper != header.wrapper_digest) return PackedModelDamaged("its program has changed");
  }
  Result<PackedTable> table = PackedTable::Parse(std::move(table_bytes), header.table_offset);
  if (table.status().code() == Code::kBadModel) return PackedModelDamaged(table.status().message());
  TARE_TRY(table.status());
  return std::make_shared<const PackedFile>(std::move(bytes), *std::move(table), header.table_offset);
}

PackedFile::PackedFile(ModelBytes bytes, PackedTable table, uint64_t body_end)
    : bytes_(std::move(bytes)), table_(std::move(table)), body_end_(body_end), has_passed_(table_.checksums.size()) {
  for (const Entry& entry : table_.entries) by_key_.emplace(entry.key, &entry);
}

std::vector<ModelBytes> PackedFile::SourceFiles() const {
  std::vector<ModelBytes> files;
  files.reserve(table_.files.size());
  for (const PackedTable::SourceFile& file : table_.files) {
    files.push_back(ModelBytes::FromSource(bytes_.name, RestoredSource(shared_from_this(), file), file.size));
  }
  return files;
}

const PackedFile::Entry* PackedFile::Find(const Digest& key, const StoredLayout& layout) const {
  const auto found = by_key_.find(key);
  if (found == by_key_.end() || found->second->layout.bytes() != layout.bytes()) return nullptr;
  const bool is_aligned = reinterpret_cast<uintptr_t>(bytes_.view.bytes.data()) % layout.alignment == 0;
  return is_aligned && bytes_.view.owner != nullptr ? found->second : nullptr;
}

PackedFile::Range PackedFile::UncheckedPart(const Range& range) const {
  uint64_t first = range.offset / kChunkBytes, end = PackedTable::ChunksBefore(range.offset + range.size);
  while (first < end && has_passed_[first]) ++first;
  while (first < end && has_passed_[end - 1]) --end;
  if (first == end || range.size == 0) return {};
  const uint64_t start = PackedTable::ChunkStart(first);
  return {start, std::min(end * kChunkBytes, body_end_) - start, range.maps_pages};
}

Status PackedFile::CheckChunks(uint64_t offset, Bytes chunks) const {
  while (!chunks.empty()) {
    const uint64_t chunk = offset / kChunkBytes;
    const size_t size = std::min<uint64_t>((chunk + 1) * kChunkBytes - offset, chunks.size());
    if (PackedTable::ChecksumOf(chunks.first(size)) != table_.checksums[chunk]) {
      return PackedModelDamaged("the ", size, " bytes at ", bytes_.offset + offset, " have changed");
    }
    has_passed_[chunk].store(true, std::memory_order_relaxed);
    chunks = chunks.subspan(size);
    offset += size;
  }
  return {};
}

Status PackedFile::Check(std::span<const Range> ranges, pthreadpool_t pool) const {
  constexpr uint64_t kTaskBytes = 2 << 20, kReadBytes = kCacheSizedPiece / kChunkBytes * kChunkBytes;
  TARE_TRY(bytes_.Head(0).status());  // Touching the mapping of a file that was cut would end the process.
  std::vector<Range> tasks;
  for (const auto& [offset, size, maps_pages] : ranges) {
    for (uint64_t at = offset; at < offset + size; at += tasks.back().size)
      tasks.push_back({at, std::min(kTaskBytes - at % kTaskBytes, offset + size - at), maps_pages});
  }
  return ForEachInParallel(pool, tasks.size(), [&](size_t task) -> Status {
    const auto [offset, size, maps_pages] = UncheckedPart(tasks[task]);
    if (maps_pages || !bytes_.is_mapped) return CheckChunks(offset, bytes_.view.bytes.subspan(offset, size));
    for (uint64_t at = offset; at < offset + size; at += kReadBytes - at % kReadBytes) {
      TARE_TRY(Read(at, std::min(kReadBytes - at % kReadBytes, offset + size - at)).status());
    }
    return {};
  });
}

Status PackedFile::CheckAll(pthreadpool_t pool) const {
  for (std::atomic<bool>& has_passed : has_passed_) has_passed = false;
  const Range body{sizeof(PackedHeader), body_end_ - sizeof(PackedHeader)};
  return Check({&body, 1}, pool);
}

Result<SharedBytes> PackedFile::Read(uint64_t offset, uint64_t size) const {
  const Range unchecked = UncheckedPart({offset, size});
  if (unchecked.size == 0) return bytes_.source->Read(bytes_.offset + offset, size);
  const uint64_t start = std::min(offset, unchecked.offset);
  const uint64_t end = std::max(offset + size, unchecked.offset + unchecked.size);
  TARE_ASSIGN(const SharedBytes read, bytes_.source->Read(bytes_.offset + start, end - start));
  TARE_TRY(CheckChunks(unchecked.offset, read.bytes.subspan(unchecked.offset - start, unchecked.size)));
  return read.Slice(offset - start, size);
}

}  // namespace tare
