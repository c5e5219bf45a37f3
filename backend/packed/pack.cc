#include "backend/packed/pack.h"

#include "backend/base/thread_pool.h"
#include "backend/formats/partial_file.h"
#include "backend/formats/tare_file.h"
#include "backend/packed/body_writer.h"
#include "backend/packed/packed_file.h"
#include "backend/packed/verify.h"
#include "backend/packed/wrapper_program.h"

namespace tare {
namespace {

enum class Writing { kPacked, kUnpacked };

// A mistyped output path must not overwrite a file that the output could not restore.
Status CheckReplaceable(const std::string& path, Writing writing, FileSystem& file_system) {
  if (!file_system.Identify(path).ok()) return {};
  TARE_ASSIGN(const ModelBytes file, ModelBytes::FromPath(path, file_system));
  TARE_ASSIGN(const SharedBytes head, file.Head(sizeof(PackedHeader)));
  if (head.bytes.empty() || LooksLikeTareFile(head.bytes) || PackedFile::LooksPacked(head.bytes)) return {};
  if (writing == Writing::kPacked && HasTag(head.bytes, 4, "ET12")) {
    return BadArgument(path, " is a program that is not packed; choose another name, or remove it first");
  }
  if (path.ends_with(".tare") || path.ends_with(".pte") || path.ends_with(".ptd")) return {};
  return BadArgument(path, " exists and is not a model; choose another name, or remove it first");
}

Result<std::unique_ptr<PartialFile>> Begin(const std::string& path, uint64_t size, const WriteOptions& options) {
  TARE_ASSIGN(std::unique_ptr<PartialFile> partial, PartialFile::Create(path, *options.file_system));
  if (const Result<uint64_t> free = partial->file().FreeBytes(); free.ok() && *free < size) {
    return IoError("no space for ", path, ": it needs ", size, " bytes, and the disk has ", *free, " free");
  }
  return partial;
}

// Until its head is written, a file is marked as unfinished, and the next writer clears it away. So the long sync is
// first.
Status Seal(PartialFile& partial, Bytes head) {
  TARE_TRY(partial.file().Sync());
  TARE_TRY(partial.file().Write(0, head));
  return partial.file().Sync();
}

Status Publish(PartialFile& partial, const std::string& path, FileSystem& file_system) {
  TARE_TRY(partial.Publish());
  return file_system.SyncName(path);
}

Status WritePlanned(PackingPlan& plan, const std::string& path, const PackOptions& packing, const WriteOptions& writing,
                    pthreadpool_t pool) {
  plan.LayOut();
  std::optional<WrapperProgram> wrapper;
  if (path.ends_with(".pte")) {
    TARE_ASSIGN(wrapper, WrapperProgram::Of(plan.model(), plan.hashed_by_model()));
  }
  const uint64_t start = wrapper ? wrapper->size() : 0;
  TARE_ASSIGN(const auto partial, Begin(path, start + plan.body_end(), writing));

  // Unchecked bytes from a damaged download would get checksums of their own.
  const std::vector<Constant> unchecked =
      packing.resolve_digests ? std::vector<Constant>() : Distinct(plan.hashed_by_model());
  uint64_t work = 2 * plan.body_end();
  for (const Constant& constant : unchecked) work += constant.size;
  ProgressMeter meter(writing.progress, work, "packing");
  TARE_TRY(meter.Advance(0));
  TARE_TRY(CheckContents(unchecked, pool, meter));

  File& file = partial->file();
  const BodyWriter body(plan, file, start, pool, meter);
  TARE_TRY(body.WriteEntries());
  if (packing.resolve_digests) {
    TARE_ASSIGN(const auto digests, packing.resolve_digests());
    plan.ReplaceDigests(digests);
  }
  TARE_TRY(body.WriteRemainders());
  TARE_TRY(file.Truncate(start + plan.body_end()));
  PackedTable table = plan.table();
  TARE_ASSIGN(table.checksums, body.Checksums());
  const SharedBytes serialized = table.Serialize();
  TARE_TRY(file.Write(start + plan.body_end(), serialized.bytes));

  PackedHeader header{.table_offset = plan.body_end(), .table_size = serialized.bytes.size()};
  std::vector<std::byte> head;
  if (wrapper) {
    TARE_ASSIGN(head, wrapper->Serialize(header.table_offset + header.table_size));
    header.wrapper_digest = DigestOf(head);
  }
  header.digest = header.DigestWith(serialized.bytes);
  std::ranges::copy(BytesOf(header), std::back_inserter(head));
  TARE_TRY(meter.Finish());
  TARE_TRY(Seal(*partial, head));
  return Publish(*partial, path, *writing.file_system);
}

Status WriteSourceFiles(std::span<const ModelBytes> files, std::span<const std::string> paths,
                        const WriteOptions& writing) {
  uint64_t work = 0;
  for (const ModelBytes& file : files) work += file.size();
  ProgressMeter meter(writing.progress, work, "unpacking");
  TARE_TRY(meter.Advance(0));
  std::vector<std::unique_ptr<PartialFile>> partials;
  for (size_t i = 0; i < files.size(); ++i) {
    TARE_ASSIGN(partials.emplace_back(), Begin(paths[i], files[i].size(), writing));
    const uint64_t head_size = std::min<uint64_t>(sizeof(PackedHeader), files[i].size());
    TARE_ASSIGN(const SharedBytes head, files[i].source->Read(files[i].offset, head_size));
    TARE_ASSIGN(const ModelBytes rest, files[i].Part(head_size, files[i].size() - head_size, "the model"));
    TARE_TRY(CopyInto(partials[i]->file(), head_size, rest, meter));
    TARE_TRY(Seal(*partials[i], head.bytes));
  }
  TARE_TRY(meter.Finish());
  // The model comes last, since it is of no use without its data.
  for (size_t i = files.size(); i-- > 0;) TARE_TRY(Publish(*partials[i], paths[i], *writing.file_system));
  return {};
}

ThreadPool PoolFor(const WriteOptions& writing) { return MakeThreadPool(std::clamp<size_t>(writing.threads, 1, 8)); }

}  // namespace

Result<const kernels::Target*> ParseTarget(std::string_view name) {
  if (const kernels::Target* target = kernels::FindTarget(name); target != nullptr || name.empty()) return target;
  std::vector<std::string> names;
  for (const kernels::Target& target : kernels::kTargets) names.emplace_back(target.name);
  return BadArgument("there is no target '", name, "'; there are: ", Join(names));
}

Status PackModel(const ModelFile& model, const std::string& path, const PackOptions& packing,
                 const WriteOptions& writing) {
  return CatchOutOfMemory([&]() -> Status {
    TARE_TRY(CheckReplaceable(path, Writing::kPacked, *writing.file_system));
    const ThreadPool pool = PoolFor(writing);
    PackingPlan plan(
        model, packing.target != nullptr ? kernels::PackersFor(*packing.target) : NativeEngine::ForHost().kernels());
    TARE_TRY(plan.AddEntries(packing.engine, pool.get()));
    return WritePlanned(plan, path, packing, writing, pool.get());
  });
}

Status UnpackModel(const ModelFile& model, std::span<const std::string> paths, const WriteOptions& writing) {
  return CatchOutOfMemory([&]() -> Status {
    const std::span<const ModelBytes> files = model.files();
    if (model.packed() == nullptr) return BadArgument(files[0].name, " is not a packed model");
    for (const std::string& path : paths) TARE_TRY(CheckReplaceable(path, Writing::kUnpacked, *writing.file_system));
    if (paths.size() == files.size()) return WriteSourceFiles(files, paths, writing);
    if (paths.size() != 1 || paths[0].ends_with(".pte")) {
      return BadArgument("the model was packed with ", files.size() - 1, " data file(s), and each needs a path");
    }
    PackingPlan plan(model, NativeEngine::ForHost().kernels());
    return WritePlanned(plan, paths[0], {}, writing, nullptr);
  });
}

}  // namespace tare
