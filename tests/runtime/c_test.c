// Builds, saves, opens and runs a model from C99.
//
//   c_test MODEL_TO_WRITE

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tare/import.h>
#include <tare/tare.h>
#include <tare/text.h>

#define CHECK(condition) check(condition, #condition, __LINE__)

static void check(bool holds, const char* condition, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: %s is false. The last error: %s\n", line, condition, tare_last_error());
  exit(1);
}

bool RunFromCpp(const char* path, const float* x, float* y);

static void save_model(const char* path) {
  const float weights[2][3] = {{1, 2, 3}, {-1, 0, 1}};
  const tare_tensor input = {.struct_size = sizeof(input), .dynamic_axes = 1, .shape = {2, {4, 3}}};
  const tare_tensor matrix = {.struct_size = sizeof(matrix), .shape = {2, {2, 3}}, .data = {weights, sizeof(weights)}};
  tare_builder* builder;
  CHECK(tare_builder_create(&builder) == TARE_OK);
  const tare_value operands[] = {tare_builder_input(builder, &input), tare_builder_constant(builder, &matrix)};
  const tare_node linear = {.struct_size = sizeof(linear), .op = "linear", .inputs = operands, .input_count = 2};
  const tare_value output = tare_builder_node(builder, &linear);
  CHECK(tare_builder_end_method(builder, "forward", &output, 1) == TARE_OK);
  CHECK(tare_builder_save(builder, path) == TARE_OK);
  tare_builder_close(builder);
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  save_model(argv[1]);

  tare_context* context;
  tare_model* model;
  tare_session* session;
  CHECK(tare_context_create(NULL, &context) == TARE_OK);
  CHECK(tare_model_open(tare_path(argv[1]), NULL, 0, &model) == TARE_OK);
  CHECK(strcmp(tare_model_method(model, 0), "forward") == 0 && tare_model_method(model, 1) == NULL);
  CHECK(tare_session_open(context, model, NULL, &session) == TARE_OK);
  tare_model_close(model);
  tare_context_close(context);

  const tare_port* port = tare_session_output(session, 0);
  CHECK(port->bytes == 8 * sizeof(float));
  CHECK(tare_session_resize(session, &(tare_shape){2, {1, 3}}, 1) == TARE_OK);
  CHECK(port->bytes == 2 * sizeof(float));

  const float x[] = {1, 10, 100};
  float y[2];
  CHECK(tare_session_run(session, &(tare_input){x, sizeof(x)}, 1, &(tare_output){y, sizeof(y)}, 1) == TARE_OK);
  CHECK(y[0] == 321 && y[1] == 99);
  CHECK(tare_session_run(session, NULL, 0, NULL, 0) == TARE_BAD_ARGUMENT && strstr(tare_last_error(), "1 input"));
  tare_session_close(session);

  float from_cpp[2] = {0, 0};
  CHECK(RunFromCpp(argv[1], x, from_cpp) && from_cpp[0] == 321 && from_cpp[1] == 99);
  CHECK(remove(argv[1]) == 0);
  return 0;
}
