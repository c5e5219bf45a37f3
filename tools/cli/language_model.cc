#include "tools/cli/language_model.h"

#include <iostream>
#include <iterator>

#include "tools/tensors/files.h"

namespace tare::tools {

Result<LanguageModel> LanguageModel::Open(const ModelFlags& flags, const LoadFlags& load, size_t context_limit,
                                          bool profile) {
  TARE_ASSIGN(App app, App::Open(flags, load));
  app.options.profile = profile;
  const tare_text_options options{.tokenizer_path = flags.tokenizer ? flags.tokenizer->c_str() : nullptr,
                                  .context_limit = context_limit};
  TARE_ASSIGN(Text text, Checked(Text::Open(app.context, app.model, options, app.options)).In(flags.path));
  LoadReport loaded(app, text.info().session);
  loaded.WarnOfFallback();
  return LanguageModel{std::move(text), std::move(loaded)};
}

Result<std::string> ReadTextFile(const std::string& path) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  TARE_ASSIGN(std::string text,
              path == "-" ? std::string(std::istreambuf_iterator<char>(std::cin), {}) : ReadWholeFile(path));
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  return text;
}

}  // namespace tare::tools
