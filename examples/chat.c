// Answers one question with an imported language model, as the words come.
//
//   chat MODEL.tare CACHE QUESTION

#include <stdio.h>
#include <string.h>
#include <tare/text.h>

static bool Print(void* stream, tare_string piece) {
  return fwrite(piece.data, 1, piece.size, stream) == piece.size && fflush(stream) == 0;
}

int main(int argc, char** argv) {
  if (argc != 4) {
    fputs("usage: chat MODEL.tare CACHE QUESTION\n", stderr);
    return 2;
  }
  const tare_context_options options = {.struct_size = sizeof(options), .cache = tare_path(argv[2])};
  const tare_message question = {"user", {argv[3], strlen(argv[3])}};
  const tare_generate_options reply = {
      .struct_size = sizeof(reply), .max_tokens = 256, .on_text = Print, .user = stdout};
  tare_context* context = NULL;
  tare_model* model = NULL;
  tare_text* text = NULL;
  tare_tokens prompt;

  const bool answered = tare_context_create(&options, &context) == TARE_OK &&
                        tare_model_open(tare_path(argv[1]), NULL, 0, &model) == TARE_OK &&
                        tare_text_open(context, model, NULL, &text) == TARE_OK &&
                        tare_text_encode_chat(text, &question, 1, &prompt) == TARE_OK &&
                        tare_text_generate(text, prompt, &reply, NULL) == TARE_OK;
  fprintf(answered ? stdout : stderr, "%s\n", answered ? "" : tare_last_error());

  tare_text_close(text);
  tare_model_close(model);
  tare_context_close(context);
  return answered ? 0 : 1;
}
