// For a Tare without XNNPACK: a qb4 layer gives its exact answer, and the case, which has other operators, is refused.
//
//   linear_only_app CACHE cold|warm

#include <string.h>
#include <tare/tare.h>

#include "checks.h"

enum { kGroupSize = 32 };

// Every weight is (11 - 8) * 0.5.
static void WriteLayer(const char* path) {
  uint8_t nibbles[kOutputs * kInputs / 2];
  uint16_t scales[kOutputs * kInputs / kGroupSize];
  for (size_t i = 0; i < sizeof(nibbles); ++i) nibbles[i] = 0xbb;
  for (size_t i = 0; i < sizeof(scales) / sizeof(scales[0]); ++i) scales[i] = 0x3f00;
  const tare_tensor input = {.struct_size = sizeof(input), .type = TARE_FP32, .shape = {2, {1, kInputs}}};
  const tare_tensor quantized = {.struct_size = sizeof(quantized), .type = TARE_QD8};
  const tare_tensor weights = {.struct_size = sizeof(weights),
                               .type = TARE_QB4,
                               .shape = {2, {kOutputs, kInputs}},
                               .group_size = kGroupSize,
                               .data = {nibbles, sizeof(nibbles)},
                               .scales = {scales, sizeof(scales)}};

  tare_builder* builder = NULL;
  REQUIRE(tare_builder_create(&builder) == TARE_OK);
  const tare_value x = tare_builder_input(builder, &input);
  const tare_node convert = {sizeof(convert), "convert", &x, 1, &quantized};
  const tare_value operands[] = {tare_builder_node(builder, &convert), tare_builder_constant(builder, &weights)};
  const tare_value y = tare_builder_node(builder, &(tare_node){sizeof(tare_node), "linear", operands, 2});
  REQUIRE(tare_builder_end_method(builder, "forward", &y, 1) == TARE_OK);
  REQUIRE(tare_builder_save(builder, path) == TARE_OK);
  tare_builder_close(builder);
}

static tare_status Open(tare_context* context, const char* path, tare_session** session) {
  tare_model* model = NULL;
  REQUIRE(tare_model_open(tare_path(path), NULL, 0, &model) == TARE_OK);
  const tare_status status = tare_session_open(context, model, NULL, session);
  tare_model_close(model);
  return status;
}

int main(int argc, char** argv) {
  REQUIRE(argc == 3);
  const tare_context_options options = {.struct_size = sizeof(options), .cache = tare_path(argv[1])};
  tare_context* context = NULL;
  tare_session* session = NULL;
  REQUIRE(tare_context_create(&options, &context) == TARE_OK);
  REQUIRE(Open(context, "convnet.pte", &session) == TARE_UNSUPPORTED);
  REQUIRE(strstr(tare_last_error(), "TARE_LINEAR_ONLY") != NULL);

  WriteLayer("layer.tare");
  REQUIRE(Open(context, "layer.tare", &session) == TARE_OK);
  const tare_stats* stats = tare_session_stats(session);
  RequireLaunch(argv[2], stats->hits, stats->misses, stats->mapped_bytes, stats->source_bytes_held);

  // A range of 255 quantizes with no error.
  const float x[kInputs] = {255, 1, 2};
  float y[kOutputs];
  REQUIRE(tare_session_run(session, &(tare_input){x, sizeof(x)}, 1, &(tare_output){y, sizeof(y)}, 1) == TARE_OK);
  for (int i = 0; i < kOutputs; ++i) REQUIRE(y[i] == 1.5F * (255 + 1 + 2));
  tare_session_close(session);
  tare_context_close(context);
  return 0;
}
