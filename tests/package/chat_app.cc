// Imports model.gguf, and chats with it under a JSON schema, through the C++ headers and libtare_import alone.
//
//   chat_app CACHE cold|warm

#include <string>
#include <tare/import.hpp>
#include <tare/text.hpp>

#include "checks.h"

int main(int argc, char** argv) {
  REQUIRE(argc == 3);
  tare_context_options options{};
  options.cache = tare_path(argv[1]);
  auto context = tare::Context::Create(options);
  REQUIRE(context && tare::ImportModel(*context, "model.gguf", "chat.tare"));
  const auto model = tare::Model::Open("chat.tare");
  REQUIRE(static_cast<bool>(model));
  auto text = tare::Text::Open(*context, *model);
  REQUIRE(static_cast<bool>(text));
  const auto grammar = text->CompileJsonSchema(R"({"enum": ["yes", "no"]})");
  REQUIRE(static_cast<bool>(grammar));

  tare_generate_options reply_options{};
  reply_options.grammar = grammar->get();
  std::string streamed;
  const auto reply = text->Chat({{"user", "Well?"}}, reply_options, [&](std::string_view piece) {
    streamed += piece;
    return true;
  });
  REQUIRE(reply && reply->text == streamed);
  REQUIRE(streamed == R"("yes")" || streamed == R"("no")");
  return 0;
}
