#pragma once

// A language model, opened through the public text library.

#include <span>

#include "tare/text.hpp"
#include "tools/cli/app.h"

namespace tare::tools {

struct LanguageModel {
  Text text;
  LoadReport loaded;

  // `context_limit` is 0 for the model's own.
  static Result<LanguageModel> Open(const ModelFlags& flags, const LoadFlags& load, size_t context_limit = 0,
                                    bool profile = false);

  tare_text_info info() const { return text.info(); }
  Result<const float*> Logits(std::span<const int32_t> tokens, size_t rows) {
    return Checked(text.Logits(tokens, rows));
  }
};

inline double PerSecond(size_t tokens, double ms) { return tokens == 0 ? 0 : 1000 * static_cast<double>(tokens) / ms; }

// Without its byte order mark. "-" is standard input.
Result<std::string> ReadTextFile(const std::string& path);

}  // namespace tare::tools
