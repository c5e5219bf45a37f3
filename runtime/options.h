#pragma once

// The options that can be given as text, in one table. The C API, the command, the environment and ExecuTorch all set
// them through it, so that a name means the same wherever it is written.

#include <string_view>
#include <variant>

#include "backend/compiler/compile.h"
#include "tare/tare.h"

namespace tare {

struct OptionSet {
  tare_context_options context{.struct_size = sizeof(tare_context_options)};
  tare_session_options session{.struct_size = sizeof(tare_session_options)};
};

// A switch, a number, or text that lives as long as the options do.
using TypedOption = std::variant<bool, uint64_t, std::string_view>;

// Null past the last, or for an unknown name.
const tare_option_info* OptionAt(size_t index);
const tare_option_info* FindOption(std::string_view name);

// `option` must have come from one of those two.
TypedOption GetOption(const OptionSet& options, const tare_option_info& option);

// A path is borrowed, not copied. A failure says what the value must be, and leaves naming its origin to the caller.
Status SetOption(OptionSet& options, std::string_view name, const char* value);

// Sets each option whose variable, TARE_ and its name in capitals, is set and not empty.
Status SetOptionsFromEnvironment(OptionSet& options);

// For values that are no option's, but are written as theirs are.
Result<uint64_t> ReadSize(std::string_view text);
Result<bool> ReadSwitch(std::string_view text);

// What the options mean to the backend. The engine must be a valid one.
uint64_t CapOrUnlimited(uint64_t max_bytes);
CacheOptions CacheOptionsFrom(const tare_context_options& options);
CompileOptions CompileOptionsFrom(const tare_session_options& options);

}  // namespace tare
