#pragma once

// How the commands print.

#include <cstdio>
#include <nlohmann/json.hpp>
#include <string>

#include "backend/base/text.h"
#include "backend/compiler/audit.h"
#include "backend/packed/packed_table.h"
#include "tools/measure/measure.h"

namespace tare::tools {

using Json = nlohmann::ordered_json;

template <typename... Parts>
void PrintLine(const Parts&... parts) {
  std::puts(Concat(parts...).c_str());
}

// Text that is not UTF-8, such as a damaged name, is printed with replacement characters.
void PrintJson(const Json& json);

Json ToJson(const CacheStats& stats);
// Two lines: the cache's part in a load, and the model's.
std::string Describe(const CacheStats& stats);
// On stderr, if the cache did not work as asked.
void WarnOfFallback(const CacheStats& stats);

Json ToJson(const PackedTable& packed);
// One line: what it was packed for, and how much it leaves to the cache there.
std::string Describe(const PackedTable& packed);

Json ToJson(const MemoryUse& memory);
std::string Describe(const MemoryUse& memory);

// "1.5 MiB"
std::string FormatBytes(uint64_t bytes);
// "12.3 ms"
std::string FormatMs(double ms);

}  // namespace tare::tools
