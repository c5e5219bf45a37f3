#pragma once

// The habits of a command line: `tare help`, and what a slip of the fingers meant.

#include <CLI/CLI.hpp>

namespace tare::tools {

inline constexpr int kWrongUsage = 2;

// Prints any help that is asked for, or what is wrong. Gives kWrongUsage or 0.
int ParseArguments(CLI::App& app, std::vector<std::string> arguments);

}  // namespace tare::tools
