#pragma once

#include <CLI/CLI.hpp>

#include "tools/cli/commands.h"

namespace tare::tools {

void AddGenerateFlags(CLI::App& command, GenerateFlags& flags);
void AddChatFlags(CLI::App& command, ReplyFlags& flags);

}  // namespace tare::tools
