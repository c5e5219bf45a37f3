#include "runtime/text/grammar.h"

namespace tare::text {

Result<std::shared_ptr<GrammarCompiler>> GrammarCompiler::Make(const Tokenizer& /*tokenizer*/, size_t /*vocabulary*/,
                                                               std::span<const Token> /*stop_tokens*/) {
  return Unsupported("this build has no JSON schemas or grammars; build Tare with TARE_XGRAMMAR_ROOT");
}

}  // namespace tare::text
