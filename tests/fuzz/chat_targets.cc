// Chat templates, JSON schemas and saved states.

#include "runtime/jinja/render.h"
#include "runtime/text/unicode.h"
#include "tare/tare.hpp"
#include "tare/text.h"
#include "tests/fuzz/targets.h"
#include "tools/tensors/files.h"

namespace tare::fuzz {
namespace {

std::string_view SourceIn(Bytes bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

using OwnedText = std::unique_ptr<tare_text, decltype(&tare_text_close)>;

OwnedText OpenSampleModel() {
  const Expected<Model> model = Model::Open(TARE_TESTS_DIR "/language/version1.tare");
  const Expected<Context> context = Context::Create({.threads = 1});
  tare_text* text = nullptr;
  Require(tare_text_open(context->get(), model->get(), nullptr, &text) == TARE_OK, "the sample model opens");
  return {text, tare_text_close};
}

}  // namespace

bool FuzzTemplate(Bytes input) {
  // U+2603 is only in the data, unless the template has it or an escape too.
  static const jinja::Json kVariables = jinja::Json::parse(R"({
    "messages": [{"role": "system", "content": " \u2603 "}, {"role": "user", "content": "a\n</think>\u2603"}],
    "tools": [{"name": "f", "parameters": {"\u2603": [1, 2.5, null, true]}}], "add_generation_prompt": true})");
  const std::string_view source = SourceIn(input), snowman = "\xE2\x98\x83";
  const Result<jinja::Rendering> chat = jinja::Render(source, kVariables, [](const auto&) { return false; });
  if (!chat.ok()) return false;
  Require(text::CheckUtf8(chat->text).ok() && chat->is_data.size() == chat->text.size(), "a rendering is text");
  if (source.find(snowman) != source.npos || source.find("2603") != source.npos) return true;
  for (size_t at = 0; (at = chat->text.find(snowman, at)) != std::string::npos; ++at)
    Require(chat->is_data[at], "data stays marked");
  return true;
}

bool FuzzSchema(Bytes input) {
  const OwnedText text = OpenSampleModel();
  tare_grammar* grammar = nullptr;
  if (tare_grammar_from_json_schema(text.get(), {reinterpret_cast<const char*>(input.data()), input.size()},
                                    &grammar) != TARE_OK)
    return false;
  const int32_t prompt = 40;
  const tare_generate_options options{
      .struct_size = sizeof(options), .max_tokens = 24, .temperature = 9, .grammar = grammar};
  const tare_generation* reply = nullptr;
  if (tare_text_generate(text.get(), {&prompt, 1}, &options, &reply) == TARE_OK && !reply->is_cut_short) {
    Require(jinja::Json::accept(std::string_view(reply->text.data, reply->text.size)), "output that ends is JSON");
  }
  tare_grammar_close(grammar);
  return true;
}

// A state that this CPU would accept has another digest on the next, so the input changes a fresh one: each three bytes
// are a place, and what goes there.
bool FuzzState(Bytes input) {
  const OwnedText text = OpenSampleModel();
  const tools::ScratchFolder folder = *tools::ScratchFolder::Make();
  const std::string path = folder / "state";
  const std::array<int32_t, 3> tokens = {40, 41, 42};
  const float* logits = nullptr;
  Require(tare_text_logits(text.get(), {tokens.data(), tokens.size()}, 1, &logits) == TARE_OK &&
              tare_text_save_state(text.get(), path.c_str(), {"note", 4}) == TARE_OK,
          "a state is saved");
  const float wanted = *logits;
  std::string state = *tools::ReadWholeFile(path);
  for (size_t at = 0; at + 3 <= input.size(); at += 3)
    state[LoadUnaligned<uint16_t>(input, at) % state.size()] = SourceIn(input)[at + 2];
  (void)tools::WriteWholeFile(path, state);
  Require(tare_text_restore_state(text.get(), path.c_str(), nullptr) == TARE_OK &&
              tare_text_logits(text.get(), {tokens.data(), tokens.size()}, 1, &logits) == TARE_OK && *logits == wanted,
          "no state changes the answer");
  return true;
}

}  // namespace tare::fuzz
