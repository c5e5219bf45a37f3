#include "tools/cli/language_model.h"

#include <iostream>
#include <iterator>

#include "tools/tensors/files.h"

namespace tare::tools {

Result<LanguageModel> LanguageModel::Open(const ModelFlags& flags, const LoadFlags& load, size_t context_limit,
                                          bool profile) {
  TARE_ASSIGN(App app, App::Open(flags, load));
  app.options.profile = profile;
  const tare_text_options options{sizeof(options), &app.options, flags.tokenizer ? flags.tokenizer->c_str() : nullptr,
                                  context_limit};
  tare_text* text = nullptr;
  TARE_TRY(Checked(tare_text_open_with_options(app.context.get(), app.model.get(), &options, &text)).In(flags.path));
  LanguageModel result;
  result.text_.reset(text);
  result.loaded_ = LoadReport(app, result.info().session);
  return result;
}

Result<const float*> LanguageModel::Logits(std::span<const int32_t> tokens, size_t rows) const {
  const float* logits = nullptr;
  TARE_TRY(Checked(tare_text_logits(get(), {tokens.data(), tokens.size()}, rows, &logits)));
  return logits;
}

Result<std::string> ReadTextFile(const std::string& path) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  TARE_ASSIGN(std::string text,
              path == "-" ? std::string(std::istreambuf_iterator<char>(std::cin), {}) : ReadWholeFile(path));
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  return text;
}

}  // namespace tare::tools
