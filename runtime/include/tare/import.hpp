// The importer in C++, in the manner of tare.hpp. import.h says what it does and how to link it.

#ifndef TARE_IMPORT_HPP_
#define TARE_IMPORT_HPP_

#include "tare/import.h"
#include "tare/tare.hpp"

namespace tare {
inline namespace v1 {

class ImportReport : public detail::Owner<tare_import_report, tare_import_report_close> {
 public:
  using Owner::Owner;

  uint64_t file_bytes() const { return get() != nullptr ? get()->file_bytes : 0; }
  bool has_tokenizer() const { return get() != nullptr && get()->has_tokenizer; }
  // The strings in these live as long as the report.
  std::vector<tare_conversion> conversions() const {
    if (get() == nullptr) return {};
    return {get()->conversions, get()->conversions + get()->conversion_count};
  }
};

inline Expected<ImportReport> ImportModel(Context& context, const std::string& source, const std::string& output,
                                          tare_import_options options = {}) {
  options.struct_size = sizeof(options);
  return detail::Adopt<ImportReport, tare_import_report>([&](tare_import_report** report) {
    return tare_import_model(context.get(), source.c_str(), output.c_str(), &options, report);
  });
}

}  // namespace v1
}  // namespace tare

#endif  // TARE_IMPORT_HPP_
