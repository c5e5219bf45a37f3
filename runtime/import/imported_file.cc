#include "runtime/import/imported_file.h"

#include "backend/base/thread_pool.h"
#include "backend/formats/tare_file.h"

namespace tare::importer {
namespace {

bool IsConverted(const Constant& constant) { return constant.hash.index() == 0; }

}  // namespace

ImportedFile::ImportedFile(DecoderPlan plan, const std::optional<SharedBytes>& tokenizer)
    : converters_(std::move(plan.converters)), tables_offset_(sizeof(TareFileHeader)) {
  StoredMethod method{"forward", std::move(plan.graph)};
  for (const Constant& constant : method.graph.constants) {
    method.constants.push_back(tables_.constants.size());
    tables_.constants.push_back(Append(constant));
  }
  tables_.methods.push_back(std::move(method));
  if (tokenizer) {
    tables_.metadata.push_back(Append({"tokenizer", tokenizer->bytes.size(), DigestOf(tokenizer->bytes),
                                       std::make_shared<MemorySource>(*tokenizer)}));
  }
  PlaceTables();
}

StoredConstant ImportedFile::Append(const Constant& constant) {
  const uint64_t offset = std::exchange(tables_offset_, RoundUp(tables_offset_ + constant.size, kAlignment));
  pieces_[offset] = constant;
  const Digest digest =
      IsConverted(constant) ? Fingerprint().Add("stand-in", offset).Finish() : std::get<Digest>(constant.hash);
  return {constant.name, offset, constant.size, digest};
}

void ImportedFile::PlaceTables() {
  const Constant tables = Constant::CopyOf("the tables", tables_.Serialize().bytes);
  const TareFileHeader header{
      .graphs_offset = tables_offset_, .graphs_size = tables.size, .graphs_digest = std::get<Digest>(tables.hash)};
  pieces_[0] = Constant::CopyOf("the header", BytesOf(header));
  pieces_[tables_offset_] = tables;
}

Result<SharedBytes> ImportedFile::Read(uint64_t offset, uint64_t size) const {
  auto piece = std::prev(pieces_.upper_bound(offset));
  if (const auto& [start, whole] = *piece; Fits(offset - start, size, whole.size))
    return whole.source->Read(offset - start, size);
  TARE_ASSIGN(Block block, Block::Allocate(size));
  for (; piece != pieces_.end() && piece->first < offset + size; ++piece) {
    const auto& [start, whole] = *piece;
    const uint64_t from = std::max(start, offset), to = std::min(start + whole.size, offset + size);
    if (from >= to) continue;
    TARE_ASSIGN(const SharedBytes part, whole.source->Read(from - start, to - from));
    std::ranges::copy(part.bytes, block.data() + (from - offset));
  }
  return std::move(block).Share();
}

Result<std::map<Digest, Digest>> ImportedFile::ResolveDigests() {
  for (const std::shared_ptr<TensorConverter>& converter : converters_) TARE_TRY(converter->Finish());
  std::map<Digest, Digest> real_digests;
  for (StoredConstant& stored : tables_.constants) {
    const std::optional<Digest> digest = pieces_[stored.offset].source->KnownDigest(0, stored.size);
    if (digest) real_digests[std::exchange(stored.digest, *digest)] = *digest;
  }
  PlaceTables();
  return real_digests;
}

Status ImportedFile::WriteTo(File& file, pthreadpool_t pool) {
  std::map<const Source*, uint64_t> starts;
  for (const auto& [start, piece] : pieces_) starts[piece.source.get()] = start;
  TARE_TRY(ForEachInParallel(pool, converters_.size(), [&](size_t i) {
    return converters_[i]->Finish([&](const Source& output, uint64_t offset, Bytes bytes) {
      return file.Write(starts.at(&output) + offset, bytes);
    });
  }));
  TARE_TRY(ResolveDigests().status());
  for (auto piece = pieces_.rbegin(); piece != pieces_.rend(); ++piece) {
    if (IsConverted(piece->second)) continue;
    TARE_ASSIGN(const SharedBytes bytes, Read(piece->first, piece->second.size));
    TARE_TRY(file.Write(piece->first, bytes.bytes));
  }
  return {};
}

}  // namespace tare::importer
