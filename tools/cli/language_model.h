#pragma once

// A language model, opened through the public text library.

#include <span>

#include "tare/text.h"
#include "tools/cli/app.h"

namespace tare::tools {

class LanguageModel {
 public:
  // `context_limit` is 0 for the model's own.
  static Result<LanguageModel> Open(const ModelFlags& flags, const LoadFlags& load, size_t context_limit = 0,
                                    bool profile = false);

  const LoadReport& loaded() const { return loaded_; }
  tare_text* get() const { return text_.get(); }
  const tare_text_info& info() const { return *tare_text_describe(get()); }

  Result<const float*> Logits(std::span<const int32_t> tokens, size_t rows) const;

 private:
  std::unique_ptr<tare_text, decltype(&tare_text_close)> text_{nullptr, tare_text_close};
  LoadReport loaded_;
};

inline tare_string StringOf(std::string_view text) { return {text.data(), text.size()}; }
inline std::string_view ViewOf(tare_string text) { return {text.data, text.size}; }

inline double PerSecond(size_t tokens, double ms) { return tokens == 0 ? 0 : 1000 * static_cast<double>(tokens) / ms; }

// Without its byte order mark. "-" is standard input.
Result<std::string> ReadTextFile(const std::string& path);

}  // namespace tare::tools
