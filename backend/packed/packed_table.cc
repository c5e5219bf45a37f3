#include "backend/packed/packed_table.h"

#include <packed_model_generated.h>

#include "backend/formats/flatbuffer.h"

namespace tare {
namespace {

namespace stored = schema::packed;

// The verifier does not check that the elements of a vector are aligned.
template <typename Plain, typename Wire>
std::vector<Plain> CopyOut(const flatbuffers::Vector<Wire>* vector) {
  static_assert(sizeof(Plain) == sizeof(std::remove_pointer_t<Wire>));
  std::vector<Plain> copy(OrEmpty(vector).size());
  const auto* first = reinterpret_cast<const std::byte*>(OrEmpty(vector).Data());
  std::copy_n(first, copy.size() * sizeof(Plain), reinterpret_cast<std::byte*>(copy.data()));
  return copy;
}

template <typename Wire, typename Plain>
auto CopyIn(flatbuffers::FlatBufferBuilder& builder, const std::vector<Plain>& items) {
  std::vector<Wire> wire(items.size());
  std::ranges::transform(items, wire.begin(), [](const Plain& item) { return std::bit_cast<Wire>(item); });
  return builder.CreateVectorOfStructs(wire);
}

bool IsInBody(uint64_t offset, uint64_t size, uint64_t body_end) {
  return offset >= sizeof(PackedHeader) && Fits(offset, size, body_end);
}

Result<PackedTable::Entry> ParseEntry(const stored::Entry& entry, uint64_t body_end) {
  const StoredLayout declared{.id = TextOf(entry.layout()),
                              .channels = entry.channels(),
                              .panel_channels = entry.panel_channels(),
                              .depth = entry.depth(),
                              .type = static_cast<DataType>(entry.type()),
                              .group_size = entry.group_size(),
                              .zero_point = entry.zero_point(),
                              .transposed = entry.transposed()};
  TARE_ASSIGN(const StoredLayout layout, declared.Checked());
  // Kernels may load a little past an entry's end.
  if (entry.offset() % kAlignment != 0 || !IsInBody(entry.offset(), layout.bytes() + kAlignment, body_end)) {
    return BadModel("an entry is out of place");
  }
  const Bytes key(reinterpret_cast<const std::byte*>(entry.key()), sizeof(Digest));
  return PackedTable::Entry{LoadUnaligned<Digest>(key, 0), entry.offset(), layout};
}

Result<PackedTable::SourceFile> ParseSourceFile(const stored::SourceFile& wire,
                                                std::span<const PackedTable::Entry> entries, uint64_t body_end) {
  PackedTable::SourceFile file{wire.size(), wire.remainder_offset(), CopyOut<PackedTable::Hole>(wire.holes()),
                               CopyOut<PackedTable::KnownDigest>(wire.digests())};
  uint64_t end = 0;
  for (const PackedTable::Hole& hole : file.holes) {
    if (hole.offset < end || hole.size == 0 || !Fits(hole.offset, hole.size, file.size) ||
        hole.entry >= entries.size() || entries[hole.entry].layout.SourceBytes(hole.source) != hole.size) {
      return BadModel("a hole does not match its entry");
    }
    end = hole.end();
  }
  if (!IsInBody(file.remainder_offset, file.remainder_bytes(), body_end)) return BadModel("a file is out of place");
  if (!std::ranges::is_sorted(file.digests, {}, &PackedTable::KnownDigest::range)) {
    return BadModel("digests are out of order");
  }
  return file;
}

}  // namespace

Digest PackedHeader::DigestWith(Bytes table) const {
  PackedHeader bare = *this;
  bare.digest = {};
  DigestStream stream;
  stream.Add(BytesOf(bare));
  stream.Add(table);
  return stream.Finish();
}

uint64_t PackedTable::SourceFile::remainder_bytes() const {
  uint64_t left = size;
  for (const Hole& hole : holes) left -= hole.size;
  return left;
}

SharedBytes PackedTable::Serialize() const {
  const auto builder = std::make_shared<flatbuffers::FlatBufferBuilder>();
  std::vector<flatbuffers::Offset<stored::SourceFile>> stored_files;
  for (const SourceFile& file : files) {
    const auto holes = CopyIn<stored::Hole>(*builder, file.holes);
    const auto digests = CopyIn<stored::KnownDigest>(*builder, file.digests);
    stored_files.push_back(stored::CreateSourceFile(*builder, file.size, file.remainder_offset, holes, digests));
  }
  std::vector<flatbuffers::Offset<stored::Entry>> stored_entries;
  for (const auto& [key, offset, layout] : entries) {
    const auto stored_key = std::bit_cast<stored::Digest>(key);
    const auto id = builder->CreateSharedString(layout.id.data(), layout.id.size());
    stored_entries.push_back(stored::CreateEntry(*builder, &stored_key, offset, id, layout.channels,
                                                 layout.panel_channels, layout.depth, static_cast<uint8_t>(layout.type),
                                                 layout.group_size, layout.zero_point, layout.transposed));
  }
  builder->Finish(stored::CreateContentsDirect(*builder, target.c_str(), code_order.c_str(), device_bytes,
                                               &stored_files, &stored_entries, &checksums));
  return {std::as_bytes(std::span(builder->GetBufferPointer(), builder->GetSize())), builder};
}

Result<PackedTable> PackedTable::Parse(ModelBytes bytes, uint64_t body_end) {
  TARE_ASSIGN(const auto* root, VerifyFlatBuffer<stored::Contents>(bytes, "the table"));
  PackedTable table{.target = std::string(TextOf(root->target())),
                    .code_order = std::string(TextOf(root->code_order())),
                    .device_bytes = root->device_bytes(),
                    .checksums = CopyOut<uint64_t>(root->checksums())};
  if (table.checksums.size() != ChunksBefore(body_end)) return BadModel("checksums are missing");
  for (const stored::Entry* entry : OrEmpty(root->entries())) {
    TARE_ASSIGN(table.entries.emplace_back(), ParseEntry(*entry, body_end));
  }
  uint64_t listed = 0;  // Many files could name one long vector.
  for (const stored::SourceFile* file : OrEmpty(root->files())) {
    listed += OrEmpty(file->holes()).size() + OrEmpty(file->digests()).size();
    if (listed > bytes.size()) return BadModel("files share their holes");
    TARE_ASSIGN(table.files.emplace_back(), ParseSourceFile(*file, table.entries, body_end));
  }
  if (table.files.empty()) return BadModel("it holds no model");
  return table;
}

}  // namespace tare
