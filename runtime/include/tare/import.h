// Importing a language model from a GGUF file or a Hugging Face folder. docs/language-models.md is the guide.
//
// Link libtare_import in place of libtare or libtare_text: it holds all of tare.h too, whose rules apply here, and all
// of text.h if the text library was built.

#ifndef TARE_IMPORT_H_
#define TARE_IMPORT_H_

#include "tare/tare.h"

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(readability-identifier-naming)

typedef struct tare_import_options {
  size_t struct_size;
  // The type for the matrices: "qb4", "qb8" or "qc8". Default: quantized ones stay as they are, and floats get a mix
  // of 4 to 8 bits.
  const char* weights;
  const char* target;  // as for tare_model_pack
  bool unpacked;       // leaves the packing to the weight cache, so that the file suits every CPU
  // Told how many of the source's weight bytes are converted: first 0, and in the end all. Returning false cancels.
  tare_progress_callback progress;
  void* progress_user;
} tare_import_options;

// The tensors that went from one encoding to one type. Errors are RMS, relative to the values.
typedef struct tare_conversion {
  const char* from;  // such as "BF16" or "Q4_K"
  tare_type to;
  size_t tensors;
  uint64_t values;
  double relative_error;
  double worst_error;        // of one tensor
  const char* worst_tensor;  // empty if no error was added
} tare_conversion;

typedef struct tare_import_report {
  uint64_t file_bytes;
  bool has_tokenizer;  // without one, the model takes token ids and no text
  const tare_conversion* conversions;
  size_t conversion_count;
} tare_import_report;

// Writes a .tare file, which appears whole or not at all, and replaces only another .tare file. Uses as many threads
// as the context has, up to 8, and not its cache. `options` and `report` may be NULL.
TARE_API tare_status tare_import_model(tare_context* context, const char* source, const char* output,
                                       const tare_import_options* options, tare_import_report** report);
TARE_API void tare_import_report_close(tare_import_report* report);

// NOLINTEND(readability-identifier-naming)

#ifdef __cplusplus
}
#endif

#endif  // TARE_IMPORT_H_
