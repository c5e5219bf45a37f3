// The functions of tare/import.h.

#include <filesystem>

#include "backend/packed/pack.h"
#include "runtime/api/boundary.h"
#include "runtime/import/import.h"
#include "tare/import.h"

namespace tare::importer {
namespace {

// What the caller's tare_import_report points into.
struct OwnedReport : tare_import_report {
  OwnedReport(Summary imported, uint64_t bytes) : tare_import_report{bytes}, summary(std::move(imported)) {
    for (const auto& [kinds, done] : summary.conversions) {
      rows.push_back({kinds.first.c_str(), static_cast<tare_type>(kinds.second), done.tensors, done.values,
                      done.distortion.relative(), done.worst_error, done.worst_tensor.c_str()});
    }
    has_tokenizer = summary.has_tokenizer;
    conversions = rows.data();
    conversion_count = rows.size();
  }

  const Summary summary;
  std::vector<tare_conversion> rows;
};

Result<std::optional<DataType>> ParseWeights(const char* name) {
  if (name == nullptr || *name == '\0') return std::optional<DataType>();
  constexpr DataType kTypes[] = {DataType::kQbint4, DataType::kQbint8, DataType::kQcint8};
  for (const DataType type : kTypes) {
    if (ToString(type) == name) return std::optional(type);
  }
  return BadArgument("weights cannot be imported as '", name, "'; the types are: ", Join(kTypes));
}

Result<ImportOptions> ReadImportOptions(const tare_context& context, const tare_import_options* given) {
  TARE_ASSIGN(const tare_import_options known, api::ReadStruct(given, "tare_import_options"));
  ImportOptions options{.threads = tare_context_threads(&context), .packed = !known.unpacked};
  TARE_ASSIGN(options.weights, ParseWeights(known.weights));
  TARE_ASSIGN(options.target, ParseTarget(known.target != nullptr ? known.target : ""));
  if (known.unpacked && options.target != nullptr) return BadArgument("an unpacked model has no target");
  if (known.progress != nullptr) options.progress = std::bind_front(known.progress, known.progress_user);
  return options;
}

}  // namespace
}  // namespace tare::importer

tare_status tare_import_model(tare_context* context, const char* source, const char* output,
                              const tare_import_options* options, tare_import_report** report) {
  using namespace tare;
  using namespace tare::importer;
  return api::Guard([&]() -> Status {
    if (report != nullptr) *report = nullptr;
    TARE_TRY(api::Require(context, "the context"));
    TARE_TRY(api::Require(source, "the source"));
    TARE_TRY(api::Require(output, "the output"));
    TARE_ASSIGN(const ImportOptions known, ReadImportOptions(*context, options));
    TARE_ASSIGN(Summary summary, Import(source, output, known));
    if (report != nullptr) *report = new OwnedReport(std::move(summary), std::filesystem::file_size(output));
    return {};
  });
}

void tare_import_report_close(tare_import_report* report) { delete static_cast<tare::importer::OwnedReport*>(report); }
