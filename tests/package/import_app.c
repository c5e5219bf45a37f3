// Imports model.gguf, and loads the result. It needs no text library.
//
//   import_app CACHE cold|warm

#include <tare/import.h>

#include "checks.h"

int main(int argc, char** argv) {
  REQUIRE(argc == 3);
  const tare_context_options options = {.struct_size = sizeof(options), .cache = tare_path(argv[1])};
  const tare_import_options unpacked = {.struct_size = sizeof(unpacked), .unpacked = true};
  tare_context* context = NULL;
  tare_import_report* report = NULL;
  REQUIRE(tare_context_create(&options, &context) == TARE_OK);
  REQUIRE(tare_import_model(context, "model.gguf", "imported.tare", &unpacked, &report) == TARE_OK);
  REQUIRE(report->has_tokenizer);

  tare_model* model = NULL;
  tare_session* session = NULL;
  REQUIRE(tare_model_open(tare_path("imported.tare"), NULL, 0, &model) == TARE_OK);
  REQUIRE(tare_session_open(context, model, NULL, &session) == TARE_OK);
  const tare_stats* stats = tare_session_stats(session);
  RequireLaunch(argv[2], stats->hits, stats->misses, stats->mapped_bytes, stats->source_bytes_held);

  tare_session_close(session);
  tare_model_close(model);
  tare_import_report_close(report);
  tare_context_close(context);
  return 0;
}
