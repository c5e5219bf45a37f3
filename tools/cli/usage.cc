#include "tools/cli/usage.h"

#include <numeric>

#include "backend/base/text.h"

namespace tare::tools {
namespace {

// Levenshtein's.
size_t EditDistance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

// " Did you mean 'bench'?", or nothing if no name is within two edits or begins alike.
std::string Suggest(const std::string& typed, const std::vector<std::string>& names) {
  constexpr size_t kMaxEdits = 2;
  const auto distance = [&](const std::string& name) {
    const size_t edits = EditDistance(typed, name);
    return name.starts_with(typed) || typed.starts_with(name) ? std::min(edits, kMaxEdits) : edits;
  };
  const auto nearest = std::ranges::min_element(names, {}, distance);
  return nearest != names.end() && distance(*nearest) <= kMaxEdits ? Concat(" Did you mean '", *nearest, "'?") : "";
}

// Empty if each leading word that must be a command is one.
std::string CheckCommandWords(const CLI::App& app, const std::vector<std::string>& arguments) {
  const CLI::App* command = &app;
  std::string path = app.get_name();
  for (const std::string& word : arguments) {
    const std::vector<const CLI::App*> choices = command->get_subcommands(nullptr);
    if (choices.empty() || word.starts_with('-')) break;
    std::vector<std::string> names(choices.size());
    std::ranges::transform(choices, names.begin(), &CLI::App::get_name);
    if (std::ranges::count(names, word) == 0) {
      return Concat("'", word, "' is not a command of ", path, ".", Suggest(word, names), "\nThey are: ", Join(names),
                    ".");
    }
    command = command->get_subcommand(word);
    path += " " + word;
  }
  return {};
}

// Empty if the command that was being parsed knows all the flags that it got.
std::string FindUnknownFlag(const CLI::App& app) {
  const CLI::App* command = &app;
  while (!command->get_subcommands().empty()) command = command->get_subcommands()[0];
  std::vector<std::string> names;
  for (const CLI::Option* option : command->get_options()) {
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
  }
  for (const std::string& argument : command->remaining()) {
    const std::string flag = argument.substr(0, argument.find('='));
    if (flag.starts_with("--") && flag != "--")
      return Concat("'", command->get_name(), "' has no flag ", flag, ".", Suggest(flag, names));
  }
  return {};
}

int Complain(const std::string& complaint) {
  std::fprintf(stderr, "tare: %s\n", complaint.c_str());
  return kWrongUsage;
}

}  // namespace

int ParseArguments(CLI::App& app, std::vector<std::string> arguments) {
  if (arguments.empty()) {
    std::fputs(app.help().c_str(), stderr);
    return kWrongUsage;
  }
  if (arguments[0] == "version") arguments[0] = "--version";
  if (arguments[0] == "help") {
    arguments.erase(arguments.begin());
    arguments.emplace_back("--help");
  }
  if (const std::string complaint = CheckCommandWords(app, arguments); !complaint.empty()) return Complain(complaint);
  try {
    std::ranges::reverse(arguments);  // as CLI11 takes them
    app.parse(arguments);
  } catch (const CLI::ParseError& error) {
    const std::string complaint = error.get_exit_code() != 0 ? FindUnknownFlag(app) : "";
    if (!complaint.empty()) return Complain(complaint);
    if (app.exit(error) != 0) return kWrongUsage;
  }
  return 0;
}

}  // namespace tare::tools
