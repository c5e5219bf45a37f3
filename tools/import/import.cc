#include "tools/import/import.h"

#include <mutex>

#include "backend/base/thread_pool.h"
#include "tools/import/decoder_graph.h"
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
  if (old->size() == 0 || LooksLikeTareFile(old->view.bytes)) return {};
  return BadArgument(output, " exists and is not a .tare file, so it is left as it is; choose another name");
}

void Record(const Transfer& transfer, const Distortion& distortion, ImportReport& report) {
  const Tensor& first = transfer.parts[0];
  ImportReport::Conversion& conversion = report.conversions[{first.encoding->name, transfer.type}];
  ++conversion.tensors;
  for (const Tensor& part : transfer.parts) conversion.values += part.rows * part.columns;
  conversion.distortion += distortion;
  if (distortion.relative() <= conversion.worst_error) return;
  conversion.worst_error = distortion.relative();
  conversion.worst_tensor = first.name;
}

Result<ImportReport> RunImport(const std::string& source, const std::string& output, const ImportOptions& options) {
  TARE_TRY(CheckOutput(output));
  TARE_ASSIGN(Checkpoint checkpoint, ReadCheckpoint(source));
  SignalCleanup cleanup;
  TARE_ASSIGN(const std::unique_ptr<TareWriter> writer, TareWriter::Create(output));
  cleanup.Watch({writer->partial_path()});
  TARE_ASSIGN(DecoderPlan plan,
              PlanDecoder(checkpoint.architecture, std::move(checkpoint.tensors), options.weights, *writer).In(source));

  uint64_t done = 0, total = 0;
  for (const Transfer& transfer : plan.transfers) total += transfer.source_bytes();
  std::mutex mutex;
  const auto advance = [&](uint64_t bytes) {
    const std::lock_guard guard(mutex);
    if (options.progress) options.progress(done += bytes, total);
  };
  const auto write_tokenizer = [&]() -> Status {
    if (!checkpoint.vocabulary) return {};
    TARE_ASSIGN(const SharedBytes tables,
                checkpoint.vocabulary->Serialize(checkpoint.architecture.context_limit).In(source, ": the tokenizer"));
    return writer->AddMetadata("tokenizer", tables.bytes);
  };
  std::vector<Distortion> distortions(plan.transfers.size());
  TARE_TRY(ForEachInParallel(options.pool, 1 + plan.transfers.size(), [&](size_t task) -> Status {
    if (task == 0) return write_tokenizer();
    TARE_ASSIGN(distortions[task - 1], plan.transfers[task - 1].Run(advance));
    return {};
  }));

  TARE_TRY(writer->AddMethod({"forward", std::move(plan.graph)}));
  // Syncing would take longer than all the rest, and a load checks what it packs against the digests.
  TARE_TRY(writer->Finish(TareWriter::Durability::kUnsynced));
  ImportReport report{.has_tokenizer = checkpoint.vocabulary.has_value()};
  for (size_t i = 0; i < distortions.size(); ++i) Record(plan.transfers[i], distortions[i], report);
  return report;
}

}  // namespace

Result<ImportReport> ImportModel(const std::string& source, const std::string& output, const ImportOptions& options) {
  return CatchOutOfMemory([&] { return RunImport(source, output, options); });
}

}  // namespace tare::tools
