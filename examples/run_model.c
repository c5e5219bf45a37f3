// Runs a model with one fp32 input and one fp32 output. The first launch packs its weights; later ones map them.
//
//   run_model MODEL CACHE

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <tare/tare.h>

static void check(tare_status status) {
  if (status == TARE_OK) return;
  fprintf(stderr, "run_model: %s\n", tare_last_error());
  exit(1);
}

static bool is_fp32(const tare_port* port) { return port != NULL && port->type == TARE_FP32 && port->bytes != 0; }

int main(int argc, char** argv) {
  if (argc != 3) {
    fputs("usage: run_model MODEL CACHE\n", stderr);
    return 2;
  }
  const tare_context_options options = {.struct_size = sizeof(options), .cache = tare_path(argv[2])};
  tare_context* context;
  tare_model* model;
  tare_session* session;
  check(tare_context_create(&options, &context));
  check(tare_model_open(tare_path(argv[1]), NULL, 0, &model));
  check(tare_session_open(context, model, NULL, &session));
  tare_model_close(model);

  const tare_stats* stats = tare_session_stats(session);
  printf("%" PRIu64 " hits, %" PRIu64 " misses\n", stats->hits, stats->misses);

  const tare_port* input = tare_session_input(session, 0);
  const tare_port* output = tare_session_output(session, 0);
  if (!is_fp32(input) || !is_fp32(output)) {
    fputs("run_model: the model must take fp32 and give fp32\n", stderr);
    return 1;
  }
  tare_shape shape = input->max_shape;
  if (input->dynamic_axes & 1) shape.dims[0] = 1;  // a batch of one, if the first axis may vary
  check(tare_session_resize(session, &shape, 1));

  float* x = malloc(input->bytes);
  float* y = malloc(output->bytes);
  if (x == NULL || y == NULL) return 1;
  for (size_t i = 0; i < input->bytes / sizeof(float); ++i) x[i] = 1;
  check(tare_session_run(session, &(tare_input){x, input->bytes}, 1, &(tare_output){y, output->bytes}, 1));
  printf("y[0] = %.4f\n", y[0]);

  free(x);
  free(y);
  tare_session_close(session);
  tare_context_close(context);
  return 0;
}
