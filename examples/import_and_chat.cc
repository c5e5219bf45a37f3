// What an app does with a model that it has just downloaded: imports it once, and then answers as the words come.
//
//   import_and_chat GGUF_OR_FOLDER MODEL.tare QUESTION

#include <tare/import.hpp>
#include <tare/text.hpp>

#include <cinttypes>
#include <cstdio>
#include <filesystem>

namespace {

bool ShowProgress(void*, uint64_t done, uint64_t total) {
  if (total != 0) std::fprintf(stderr, "\rimporting: %3" PRIu64 "%%%s", 100 * done / total, done == total ? "\n" : "");
  return true;  // false would cancel
}

bool Print(std::string_view piece) {
  return std::fwrite(piece.data(), 1, piece.size(), stdout) == piece.size() && std::fflush(stdout) == 0;
}

int Fail(const tare::Error& error) {
  std::fprintf(stderr, "import_and_chat: %s\n", error.message.c_str());
  return 1;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    std::fputs("usage: import_and_chat GGUF_OR_FOLDER MODEL.tare QUESTION\n", stderr);
    return 2;
  }
  // An imported model is packed for this CPU, so it needs no cache.
  auto context = tare::Context::Create();
  if (!context) return Fail(context.error());
  if (std::error_code ignored; !std::filesystem::exists(argv[2], ignored)) {
    auto imported = tare::ImportModel(*context, argv[1], argv[2], {.progress = ShowProgress});
    if (!imported) return Fail(imported.error());
  }

  auto model = tare::Model::Open(argv[2]);
  if (!model) return Fail(model.error());
  auto text = tare::Text::Open(*context, *model);
  if (!text) return Fail(text.error());
  auto reply = text->Chat({{"user", argv[3]}}, {.max_tokens = 256}, Print);
  if (!reply) return Fail(reply.error());
  std::puts("");
}
