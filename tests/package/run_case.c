#include <stdio.h>
#include <tare/tare.h>

#include "checks.h"

static bool Succeeded(tare_status status) {
  if (status != TARE_OK) fprintf(stderr, "%s\n", tare_last_error());
  return status == TARE_OK;
}

void RunCase(const char* cache, const char* launch) {
  const tare_context_options options = {.struct_size = sizeof(options), .threads = 2, .cache = tare_path(cache)};
  tare_context* context = NULL;
  tare_model* model = NULL;
  tare_session* session = NULL;
  REQUIRE(Succeeded(tare_context_create(&options, &context)));
  REQUIRE(Succeeded(tare_model_open(tare_path("model.pte"), NULL, 0, &model)));
  REQUIRE(Succeeded(tare_session_open(context, model, NULL, &session)));
  const tare_stats* stats = tare_session_stats(session);
  RequireLaunch(launch, stats->hits, stats->misses, stats->mapped_bytes, stats->source_bytes_held);

  float x[kInputCount];
  float y[kOutputCount];
  ReadInput(x);
  REQUIRE(Succeeded(tare_session_resize(session, &(tare_shape){2, {kRows, kInputs}}, 1)));
  REQUIRE(Succeeded(tare_session_run(session, &(tare_input){x, sizeof(x)}, 1, &(tare_output){y, sizeof(y)}, 1)));
  RequireExpectedOutput(y);

  tare_session_close(session);
  tare_model_close(model);
  tare_context_close(context);
}
