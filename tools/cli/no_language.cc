// What the commands for language models say in a build without the text library.

#include "tools/cli/commands.h"

namespace tare::tools {
namespace {

Status NoTextLibrary() { return Unsupported("this tare was built without the text library; set TARE_BUILD_TEXT=ON"); }

}  // namespace

Status Generate(const ModelFlags&, const LoadFlags&, const GenerateFlags&) { return NoTextLibrary(); }
Status Chat(const ModelFlags&, const LoadFlags&, const ReplyFlags&) { return NoTextLibrary(); }
Status Perplexity(const ModelFlags&, const LoadFlags&, const PerplexityFlags&) { return NoTextLibrary(); }
Status BenchLanguageModel(const ModelFlags&, const LoadFlags&, const BenchFlags&) { return NoTextLibrary(); }

}  // namespace tare::tools
