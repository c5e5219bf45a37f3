#pragma once

// The options that can be given as text, in one table. The C API, the command, the environment and ExecuTorch all set
// them through it, so that a name means the same wherever it is written.

#include <string_view>

#include "backend/base/status.h"
#include "tare/tare.h"

namespace tare {

struct OptionSet {
  tare_context_options context{.struct_size = sizeof(tare_context_options)};
  tare_session_options session{.struct_size = sizeof(tare_session_options)};
};

// Null past the last.
const tare_option_info* OptionAt(size_t index);

// A path is borrowed, not copied. A failure says what the value must be, and leaves naming its origin to the caller.
Status SetOption(OptionSet& options, std::string_view name, const char* value);

// Sets each option whose variable, TARE_ and its name in capitals, is set and not empty.
Status SetOptionsFromEnvironment(OptionSet& options);

}  // namespace tare
