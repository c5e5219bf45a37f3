#include "tools/import/import.h"

#include <mutex>

#include "backend/base/cpu_probe.h"
#include "backend/formats/partial_file.h"
#include "backend/formats/tare_file.h"
#include "backend/graph/validate.h"
#include "backend/packed/pack.h"
#include "backend/packed/packed_file.h"
#include "tools/import/imported_file.h"
#include "tools/process/signal_cleanup.h"

namespace tare::tools {
namespace {

Result<Checkpoint> ReadCheckpoint(const std::filesystem::path& source) {
  std::error_code ignored;
  if (std::filesystem::is_directory(source, ignored)) return ReadHubCheckpoint(source);
  const bool is_in_folder = source.extension() == ".safetensors" || source.extension() == ".json";
  if (!is_in_folder || !std::filesystem::exists(source, ignored)) return ReadGgufCheckpoint(source);
  return ReadHubCheckpoint(source.has_parent_path() ? source.parent_path() : ".");
}

// A mistyped output must not cost the user a download.
Status CheckOutput(const std::string& output) {
  std::error_code ignored;
  if (std::filesystem::is_directory(output, ignored))
    return BadArgument(output, " is a folder; name the file to write");
  const Result<ModelBytes> old = ModelBytes::FromPath(output);
  if (!std::filesystem::exists(output, ignored)) return {};
  TARE_TRY(old.status().In("cannot tell whether the output is a .tare file"));
  if (old->size() == 0 || LooksLikeTareFile(old->view.bytes) || PackedFile::LooksPacked(old->view.bytes)) return {};
  return BadArgument(output, " exists and is not a .tare file, so it is left as it is; choose another name");
}

void Record(const Transfer& transfer, ImportReport& report) {
  const Tensor& first = transfer.parts()[0];
  const Distortion& distortion = transfer.distortion();
  ImportReport::Conversion& conversion = report.conversions[{first.encoding->name, transfer.type()}];
  ++conversion.tensors;
  for (const Tensor& part : transfer.parts()) conversion.values += part.rows * part.columns;
  conversion.distortion += distortion;
  if (distortion.relative() <= conversion.worst_error) return;
  conversion.worst_error = distortion.relative();
  conversion.worst_tensor = first.name;
}

Status WriteUnpacked(ImportedFile& file, const std::string& output, pthreadpool_t pool) {
  SignalCleanup cleanup;
  TARE_ASSIGN(const std::unique_ptr<PartialFile> partial, PartialFile::Create(output, HostFileSystem()));
  cleanup.Watch({partial->partial_path()});
  TARE_TRY(file.WriteTo(partial->file(), pool));
  // Syncing would take longer than all the rest, and a load checks what it packs against the digests.
  return partial->Publish();
}

Status WritePacked(const std::shared_ptr<ImportedFile>& file, const std::string& output, const ImportOptions& options) {
  TARE_ASSIGN(const auto model, ModelFile::Open(ModelBytes::FromSource(output, file, file->size())));
  GrowingSignalCleanup cleanup;
  return PackModel(*model, output, {.target = options.target, .settle_digests = [&] { return file->Settle(); }},
                   {.threads = pthreadpool_get_threads_count(options.pool),
                    .on_partial_file = std::bind_front(&GrowingSignalCleanup::Add, &cleanup)});
}

Result<ImportReport> RunImport(const std::string& source, const std::string& output, const ImportOptions& options) {
  TARE_TRY(ProbeCpu());
  TARE_TRY(CheckOutput(output));
  TARE_ASSIGN(Checkpoint checkpoint, ReadCheckpoint(source));
  TARE_ASSIGN(DecoderPlan plan,
              PlanDecoder(checkpoint.architecture, std::move(checkpoint.tensors), options.weights).In(source));
  TARE_TRY(Validate(plan.graph).In(source));
  std::optional<SharedBytes> tokenizer;
  if (checkpoint.vocabulary) {
    TARE_ASSIGN(tokenizer,
                checkpoint.vocabulary->Serialize(checkpoint.architecture.context_limit).In(source, ": the tokenizer"));
    checkpoint.vocabulary.reset();
  }

  const std::vector<std::shared_ptr<Transfer>> transfers = plan.transfers;
  uint64_t done = 0, total = 0;
  std::mutex mutex;
  for (const std::shared_ptr<Transfer>& transfer : transfers) {
    total += transfer->source_bytes();
    transfer->on_progress = [&](uint64_t bytes) {
      const std::lock_guard guard(mutex);
      if (options.progress) options.progress(done += bytes, total);
    };
  }
  const auto file = std::make_shared<ImportedFile>(std::move(plan), tokenizer);
  TARE_TRY(options.packed ? WritePacked(file, output, options) : WriteUnpacked(*file, output, options.pool));

  ImportReport report{.has_tokenizer = tokenizer.has_value()};
  for (const std::shared_ptr<Transfer>& transfer : transfers) Record(*transfer, report);
  return report;
}

}  // namespace

Result<ImportReport> ImportModel(const std::string& source, const std::string& output, const ImportOptions& options) {
  return CatchOutOfMemory([&] { return RunImport(source, output, options); });
}

}  // namespace tare::tools
