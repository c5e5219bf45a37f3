#include "tools/cli/option_flags.h"

#include "tools/cli/app.h"

namespace tare::tools {
namespace {

const tare_option_info& FindOption(std::string_view name) {
  size_t index = 0;
  while (tare_option(index)->name != name) ++index;
  return *tare_option(index);
}

std::string FlagOf(std::string name) {
  const std::map<std::string, const char*> older_names = {{"cache_max_bytes", ",--cache-max-size"},
                                                          {"skip_checksums", ",--no-verify"}};
  const char* older = older_names.contains(name) ? older_names.at(name) : "";
  std::ranges::replace(name, '_', '-');
  return Concat("--", name, older);
}

}  // namespace

CLI::Option* AddOptionFlag(CLI::App& command, std::string_view option, LoadFlags& load, std::string flag) {
  const tare_option_info& info = FindOption(option);
  if (flag.empty()) flag = FlagOf(info.name);
  const auto give = [&load, &info](const std::string& value) { load.given[info.name] = value; };
  if (info.value == nullptr) {
    return command.add_flag_function(
        flag, [give](int64_t count) { give(count > 0 ? "true" : "false"); }, info.help);
  }
  const auto complaint = [&info](const std::string& value) {
    const std::string message = Options().Set(info.name, value.c_str()).error().message;
    return message.substr(std::min(message.find('\''), message.size()));  // CLI11 names the flag
  };
  return command.add_option_function<std::string>(flag, give, info.help)
      ->type_name(info.value)
      ->check(CLI::Validator(complaint, ""));
}

Status ApplyOptions(LoadFlags& load) {
  load.options.context.cache_max_bytes = kCapNotNamed;
  TARE_TRY(Checked(load.options.SetFromEnvironment()));
  std::erase_if(load.given, [](const auto& option) { return option.second.empty(); });  // as from an unset "$CACHE"
  for (const auto& [name, value] : load.given) TARE_TRY(Checked(load.options.Set(name.c_str(), value.c_str())));
  return {};
}

void WarnOfIdleFlags(const ModelFlags& model, const LoadFlags& load) {
  if (load.no_cache && load.given.contains("cache_max_bytes")) Warn("--cache-max-bytes does nothing without a cache");
  const bool skips_without_cache = load.no_cache && load.given.contains("skip_checksums");
  if (model.data.empty() && !skips_without_cache) return;
  const Result<Model> file = OpenModel({model.path});
  if (!file.ok()) return;  // the command will say why
  if (file->Describe()->packed_target != nullptr) {
    if (!model.data.empty()) Warn("--data does nothing for a packed model, which holds its data files");
  } else if (skips_without_cache) {
    Warn("--skip-checksums does nothing without a cache or a packed model");
  }
}

}  // namespace tare::tools
