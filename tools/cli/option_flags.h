#pragma once

// The library's options as flags: `cache_max_bytes` is --cache-max-bytes, and TARE_CACHE_MAX_BYTES stands in for it.

#include <CLI/CLI.hpp>

#include "tools/cli/commands.h"

namespace tare::tools {

// `flag` is for a command that has other names for the option.
CLI::Option* AddOptionFlag(CLI::App& command, std::string_view option, LoadFlags& load, std::string flag = {});

// Once the arguments are parsed: sets the options from the environment, and then from the flags.
Status ApplyOptions(LoadFlags& load);

// Of those that do nothing for this model, or with these other flags.
void WarnOfIdleFlags(const ModelFlags& model, const LoadFlags& load);

}  // namespace tare::tools
