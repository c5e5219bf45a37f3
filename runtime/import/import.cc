#include "runtime/import/import.h"

#include "backend/base/cpu_probe.h"
#include "backend/formats/partial_file.h"
#include "backend/formats/tare_file.h"
#include "backend/graph/validate.h"
#include "backend/packed/pack.h"
#include "backend/packed/packed_file.h"
#include "runtime/import/imported_file.h"
#include "runtime/threads.h"

namespace tare::importer {
namespace {

// Each holds a slice in memory, and more would only wait for the disk.
constexpr size_t kMaxImportThreads = 8;

Result<Checkpoint> ReadCheckpoint(const std::filesystem::path& source) {
  std::error_code ignored;
  if (std::filesystem::is_directory(source, ignored)) return ReadHfCheckpoint(source);
  const bool is_in_folder = source.extension() == ".safetensors" || source.extension() == ".json";
  if (!is_in_folder || !std::filesystem::exists(source, ignored)) return ReadGgufCheckpoint(source);
  return ReadHfCheckpoint(source.has_parent_path() ? source.parent_path() : ".");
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

void AddToSummary(const TensorConverter& converter, Summary& summary) {
  const Tensor& first = converter.parts()[0];
  const Distortion distortion = converter.distortion();
  Summary::Conversion& conversion = summary.conversions[{std::string(first.encoding->name), converter.type()}];
  ++conversion.tensors;
  for (const Tensor& part : converter.parts()) conversion.values += part.rows * part.columns;
  conversion.distortion += distortion;
  if (distortion.relative() <= conversion.worst_error) return;
  conversion.worst_error = distortion.relative();
  conversion.worst_tensor = first.name;
}

Status WriteUnpacked(ImportedFile& file, const std::string& output, size_t threads) {
  TARE_ASSIGN(const ThreadPool pool, StartThreads(std::min(threads, kMaxImportThreads)));
  TARE_ASSIGN(const std::unique_ptr<PartialFile> partial, PartialFile::Create(output, HostFileSystem()));
  TARE_TRY(file.WriteTo(partial->file(), pool.get()));
  // Syncing would take longer than all the rest, and a load checks what it packs against the digests.
  return partial->Publish();
}

Status WritePacked(const std::shared_ptr<ImportedFile>& file, const std::string& output, const ImportOptions& options) {
  TARE_ASSIGN(const auto model, ModelFile::Open(ModelBytes::FromSource(output, file, file->size())));
  return PackModel(*model, output,
                   {.target = options.target, .resolve_digests = [&] { return file->ResolveDigests(); }},
                   {.threads = options.threads});
}

Result<Summary> RunImport(const std::string& source, const std::string& output, const ImportOptions& options) {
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

  const std::vector<std::shared_ptr<TensorConverter>> converters = plan.converters;
  uint64_t total_bytes = 0;
  for (const std::shared_ptr<TensorConverter>& converter : converters) total_bytes += converter->source_bytes();
  ProgressMeter meter(options.progress, total_bytes, "the import");
  TARE_TRY(meter.Advance(0));
  for (const std::shared_ptr<TensorConverter>& converter : converters) {
    converter->on_progress = std::bind_front(&ProgressMeter::Advance, &meter);
  }
  const auto file = std::make_shared<ImportedFile>(std::move(plan), tokenizer);
  TARE_TRY(options.packed ? WritePacked(file, output, options) : WriteUnpacked(*file, output, options.threads));

  Summary summary{.has_tokenizer = tokenizer.has_value()};
  for (const std::shared_ptr<TensorConverter>& converter : converters) AddToSummary(*converter, summary);
  return summary;
}

}  // namespace

Result<Summary> Import(const std::string& source, const std::string& output, const ImportOptions& options) {
  return CatchOutOfMemory([&] { return RunImport(source, output, options); });
}

}  // namespace tare::importer
