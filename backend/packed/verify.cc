#include "backend/packed/verify.h"

#include <set>

#include "backend/base/thread_pool.h"
#include "backend/packed/packed_file.h"
#include "backend/packed/wrapper_program.h"

namespace tare {

std::vector<Constant> Distinct(std::span<const Constant> constants) {
  std::set<std::tuple<const Source*, uint64_t, uint64_t, ContentHash>> seen;
  std::vector<Constant> distinct;
  for (const Constant& constant : constants) {
    if (seen.emplace(constant.source.get(), constant.offset, constant.size, constant.hash).second)
      distinct.push_back(constant);
  }
  return distinct;
}

Status CheckContents(std::span<const Constant> constants, pthreadpool_t pool, ProgressMeter& meter) {
  constexpr uint64_t kVerifyPieceBytes = 2 << 20;  // large, since a packed model restores whole panels for each read
  return ForEachInParallel(pool, constants.size(), [&](size_t i) {
    TARE_TRY(CheckContents(constants[i], kVerifyPieceBytes).In("'", constants[i].name, "'"));
    return meter.Advance(constants[i].size);
  });
}

Status VerifyModel(const ModelFile& model, pthreadpool_t pool) {
  const auto verify = [&]() -> Status {
    if (const PackedFile* packed = model.packed()) TARE_TRY(packed->CheckAll(pool));
    // In a packed model, this also shows that what was packed reads back as it was.
    std::vector<Constant> hashed;
    for (size_t index = 0; index < model.methods().size(); ++index) {
      if (IsPlainMetadata(model, index)) continue;
      TARE_ASSIGN(Graph graph, model.ReadMethod(model.methods()[index]));
      for (Constant& constant : graph.constants) {
        if (const auto known = constant.source->KnownDigest(constant.offset, constant.size)) constant.hash = *known;
        if (constant.hash.index() != 0) hashed.push_back(std::move(constant));
      }
    }
    if (const Status read = model.Metadata("tokenizer").status(); read.code() != Code::kUnsupported) TARE_TRY(read);
    ProgressMeter unwatched({}, 0, "verifying");
    return CheckContents(Distinct(hashed), pool, unwatched);
  };
  return CatchOutOfMemory([&] { return verify().In(model.files()[0].name); });
}

}  // namespace tare
