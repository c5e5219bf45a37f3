#pragma once

// How the commands print.

#include <cstdio>
#include <nlohmann/json.hpp>
#include <string>

#include "backend/base/text.h"
#include "tare/tare.h"
#include "tools/measure/measure.h"

namespace tare::tools {

using Json = nlohmann::ordered_json;

template <typename... Parts>
void PrintLine(const Parts&... parts) {
  std::puts(Concat(parts...).c_str());
}

template <typename... Parts>
void Warn(const Parts&... parts) {
  std::fputs(Concat("tare: warning: ", parts..., "\n").c_str(), stderr);
}

// Text that is not UTF-8, such as a damaged name, is printed with replacement characters.
void PrintJson(const Json& json);

Json ToJson(const tare_stats& stats);
// Two lines: the cache's part in a load, and the model's.
std::string Describe(const tare_stats& stats);

// Null unless the model is packed.
Json PackingToJson(const tare_model_info& model);
// One line: what it was packed for, and how much it leaves to the cache there.
std::string DescribePacking(const tare_model_info& model);

Json ToJson(const MemoryUse& memory);
std::string Describe(const MemoryUse& memory);

// "1.5 MiB"
std::string FormatBytes(uint64_t bytes);
// "12.3 ms"
std::string FormatMs(double ms);

}  // namespace tare::tools
