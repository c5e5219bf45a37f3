#include <map>
#include <utility>

#include "backend/base/cpu_probe.h"
#include "backend/formats/partial_file.h"
#include "backend/formats/tare_file.h"
#include "backend/formats/tare_tables.h"
#include "backend/graph/validate.h"

namespace tare {
namespace {

Status CheckStorable(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    if (!IsStored(node.op)) return Unsupported("a .tare file cannot hold ", node);
  }
  return graph.states.empty() ? Status() : Unsupported("a .tare file cannot hold state");
}

class TareWriter {
 public:
  explicit TareWriter(File& file) : file_(file) {}

  Status AddMethod(NamedGraph method) {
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

  // The header goes last, over the mark of an unfinished file.
  Status Finish() {
    const SharedBytes tables = tables_.Serialize();
    TARE_TRY(file_.Write(end_, tables.bytes));
    const TareFileHeader header{
        .graphs_offset = end_, .graphs_size = tables.bytes.size(), .graphs_digest = DigestOf(tables.bytes)};
    TARE_TRY(file_.Write(0, BytesOf(header)));
    return file_.Sync();
  }

 private:
  Result<uint32_t> AddConstant(const Constant& constant) {
    if (constant.source == nullptr) return BadArgument("its source has been released");
    ContentCheck check(constant.hash);
    DigestStream digest;
    uint64_t at = end_;
    constexpr uint64_t kPieceBytes = 1 << 20;  // bounds the memory, and is large enough for quick writes
    TARE_TRY(ReadInPieces(constant, kPieceBytes, [&](const SharedBytes& piece) {
      check.Add(piece.bytes);
      digest.Add(piece.bytes);
      return file_.Write(std::exchange(at, at + piece.bytes.size()), piece.bytes);
    }));
    TARE_TRY(check.Finish());
    const auto [known, is_new] = by_digest_.try_emplace(digest.Finish(), tables_.constants.size());
    if (is_new) {
      tables_.constants.push_back(
          {constant.name, std::exchange(end_, RoundUp(at, kAlignment)), constant.size, known->first});
    } else {
      TARE_TRY(file_.Truncate(end_));
    }
    return known->second;
  }

  File& file_;
  uint64_t end_ = sizeof(TareFileHeader);
  TareTables tables_;
  std::map<Digest, uint32_t> by_digest_;
};

}  // namespace

Status WriteTareFile(const std::string& path, std::vector<NamedGraph> methods, FileSystem& file_system) {
  return CatchOutOfMemory([&]() -> Status {
    TARE_TRY(ProbeCpu());
    TARE_ASSIGN(const std::unique_ptr<PartialFile> partial, PartialFile::Create(path, file_system));
    TareWriter writer(partial->file());
    for (NamedGraph& method : methods) TARE_TRY(writer.AddMethod(std::move(method)));
    TARE_TRY(writer.Finish());
    return partial->Publish();
  });
}

}  // namespace tare
