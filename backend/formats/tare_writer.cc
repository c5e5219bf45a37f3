#include "backend/formats/tare_writer.h"

#include <utility>

#include "backend/base/block.h"
#include "backend/base/cpu_probe.h"
#include "backend/graph/validate.h"

namespace tare {

Status Reservation::Append(Bytes piece) {
  digest_.Add(piece);
  return file_.Write(offset_ + std::exchange(written_, written_ + piece.size()), piece);
}

Result<std::unique_ptr<TareWriter>> TareWriter::Create(const std::string& path, FileSystem& file_system) {
  TARE_TRY(ProbeCpu());
  TARE_ASSIGN(std::unique_ptr<PartialFile> partial, PartialFile::Create(path, file_system));
  return std::unique_ptr<TareWriter>(new TareWriter(std::move(partial)));
}

std::shared_ptr<Reservation> TareWriter::Reserve(uint64_t size) {
  return std::make_shared<Reservation>(file_, std::exchange(end_, RoundUp(end_ + size, kAlignment)));
}

Result<StoredConstant> TareWriter::Place(const Constant& constant) {
  if (constant.source == nullptr) return BadArgument("its source has been released");
  auto place = std::dynamic_pointer_cast<const Reservation>(constant.source);
  if (place == nullptr) {
    const std::shared_ptr<Reservation> copy = Reserve(constant.size);
    ContentCheck check(constant.hash);
    TARE_TRY(ReadInPieces(constant, /*piece_size=*/1 << 20, [&](const SharedBytes& piece) {
      check.Add(piece.bytes);
      return copy->Append(piece.bytes);
    }));
    TARE_TRY(check.Finish());
    place = copy;
  }
  if (place->written_ != constant.size)
    return BadArgument(place->written_, " of ", constant.size, " bytes were written");
  return StoredConstant{constant.name, place->offset_, constant.size, place->digest_.Finish()};
}

Result<uint32_t> TareWriter::AddConstant(const Constant& constant) {
  const uint64_t end_before = end_;
  TARE_ASSIGN(StoredConstant stored, Place(constant));
  const auto [known, is_new] = by_digest_.try_emplace(stored.digest, tables_.constants.size());
  if (is_new) {
    tables_.constants.push_back(std::move(stored));
  } else if (std::exchange(end_, end_before) != end_before) {
    TARE_TRY(file_.Truncate(end_));
  }
  return known->second;
}

static Status CheckStorable(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    if (static_cast<size_t>(node.op) >= kStoredOpCount) return Unsupported("a .tare file cannot hold ", node);
  }
  return graph.states.empty() ? Status() : Unsupported("a .tare file cannot hold state");
}

Status TareWriter::AddMethod(NamedGraph method) {
  if (method.name.empty() || std::ranges::count(tables_.methods, method.name, &StoredMethod::name) != 0) {
    return BadArgument("each method needs a name of its own, and '", method.name, "' is not one");
  }
  TARE_TRY(Validate(method.graph).In("method '", method.name, "'"));
  TARE_TRY(CheckStorable(method.graph).In("method '", method.name, "'"));
  std::vector<uint32_t> constants;
  for (Constant& constant : method.graph.constants) {
    TARE_ASSIGN(constants.emplace_back(),
                AddConstant(constant).In("method '", method.name, "': '", constant.name, "'"));
    constant.source.reset();
  }
  tables_.methods.push_back({std::move(method.name), std::move(method.graph), std::move(constants)});
  return {};
}

Status TareWriter::AddMetadata(const std::string& name, Bytes bytes) {
  const std::shared_ptr<Reservation> place = Reserve(bytes.size());
  TARE_TRY(place->Append(bytes));
  TARE_ASSIGN(tables_.metadata.emplace_back(), Place({.name = name, .size = bytes.size(), .source = place}));
  return {};
}

Status TareWriter::Finish(Durability durability) {
  const SharedBytes tables = tables_.Serialize();
  TARE_TRY(file_.Write(end_, tables.bytes));
  const TareFileHeader header{
      .graphs_offset = end_, .graphs_size = tables.bytes.size(), .graphs_digest = DigestOf(tables.bytes)};
  TARE_TRY(file_.Write(0, BytesOf(header)));
  if (durability == Durability::kSynced) TARE_TRY(file_.Sync());
  return partial_->Publish();
}

Status WriteTareFile(const std::string& path, std::vector<NamedGraph> methods, FileSystem& file_system) {
  return CatchOutOfMemory([&]() -> Status {
    TARE_ASSIGN(const std::unique_ptr<TareWriter> writer, TareWriter::Create(path, file_system));
    for (NamedGraph& method : methods) TARE_TRY(writer->AddMethod(std::move(method)));
    return writer->Finish(TareWriter::Durability::kSynced);
  });
}

}  // namespace tare
