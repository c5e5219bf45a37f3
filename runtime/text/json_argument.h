#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

#include "backend/base/status.h"

namespace tare::text {

// JSON from the caller, with its keys in their order. The value must be of `kind`, unless that is `discarded`.
Result<nlohmann::ordered_json> ParseJsonArgument(std::string_view text, nlohmann::json::value_t kind);

}  // namespace tare::text
