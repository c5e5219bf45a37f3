// The native method of Tare.importModel.

#include <tare/import.h>

#include <memory>

#include "runtime/java/jni/context.h"

namespace tare::jni {
namespace {

Parcel ConversionFields(const tare_conversion& row) {
  return Parcel(row.from, tare_type_name(row.to), row.tensors, row.values, row.relative_error, row.worst_error,
                row.worst_tensor);
}

}  // namespace

TARE_NATIVE(jbyteArray, importModel, jlong context, jbyteArray arguments, jobject on_progress) {
  return Answer(env, [&] {
    ParcelReader in(env, arguments);
    Listener progress(env, on_progress);
    const char* source = in.Name();
    const char* output = in.Name();
    const tare_import_options options{.struct_size = sizeof(options),
                                      .weights = in.Name(),
                                      .target = in.Name(),
                                      .unpacked = in.Bool(),
                                      .progress = progress.progress(),
                                      .progress_user = &progress};
    tare_import_report* made = nullptr;
    Check(tare_import_model(ContextOf(context), source, output, &options, &made));
    const std::unique_ptr<tare_import_report, void (*)(tare_import_report*)> report(made, tare_import_report_close);
    return Parcel(report->file_bytes, report->has_tokenizer,
                  Parcel::List(report->conversions, report->conversion_count, ConversionFields));
  });
}

}  // namespace tare::jni
