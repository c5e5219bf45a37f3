#include "tools/cli/report.h"

#include <array>

namespace tare::tools {
namespace {

std::string Format(double number, const char* unit) {
  std::array<char, 48> text{};
  std::snprintf(text.data(), text.size(), number < 1 ? "%.3f %s" : "%.1f %s", number, unit);
  return text.data();
}

}  // namespace

void PrintJson(const Json& json) { PrintLine(json.dump(2, ' ', false, Json::error_handler_t::replace)); }

Json ToJson(const tare_stats& stats) {
  return {{"hits", stats.hits},
          {"misses", stats.misses},
          {"mapped_bytes", stats.mapped_bytes},
          {"heap_bytes", stats.heap_bytes},
          {"source_bytes_read", stats.source_bytes_read},
          {"named_bytes_read", stats.named_bytes_read},
          {"hashed_bytes", stats.hashed_bytes},
          {"source_bytes_held", stats.source_bytes_held},
          {"peak_source_bytes", stats.peak_source_bytes},
          {"fallback_reason", stats.fallback_reason == nullptr ? Json() : Json(stats.fallback_reason)}};
}

std::string Describe(const tare_stats& stats) {
  return Concat(
      "cache    ", stats.hits, " hits, ", stats.misses, " misses; ", FormatBytes(stats.mapped_bytes), " mapped, ",
      FormatBytes(stats.heap_bytes), " in memory\n", "sources  ", FormatBytes(stats.source_bytes_read), " read",
      stats.hashed_bytes == 0 ? "" : Concat(" (", FormatBytes(stats.hashed_bytes), " to hash unnamed constants)"),
      ", at most ", FormatBytes(stats.peak_source_bytes), " at once; ", FormatBytes(stats.source_bytes_held),
      " still held");
}

Json PackingToJson(const tare_model_info& model) {
  if (model.packed_target == nullptr) return {};
  return {{"target", model.packed_target},
          {"entries", model.packed_entries},
          {"entry_bytes", model.packed_entry_bytes},
          {"device_cache_bytes", model.device_cache_bytes}};
}

std::string DescribePacking(const tare_model_info& model) {
  if (*model.packed_target == '\0') return "packed   no; it holds a program with its data files";
  return Concat("packed   for ", model.packed_target, ": ", model.packed_entries, " entries, ",
                FormatBytes(model.packed_entry_bytes),
                model.device_cache_bytes == 0 ? "; nothing" : "; about " + FormatBytes(model.device_cache_bytes),
                " is left to cache on such a device");
}

Json ToJson(const MemoryUse& memory) {
  return {{"anonymous_bytes", memory.anonymous}, {"file_bytes", memory.file_backed}, {"peak_bytes", memory.peak}};
}

std::string Describe(const MemoryUse& memory) {
  return Concat(FormatBytes(memory.anonymous), " anonymous, ", FormatBytes(memory.file_backed), " file-backed, ",
                FormatBytes(memory.peak), " at peak");
}

std::string FormatBytes(uint64_t bytes) {
  if (bytes < 1 << 10) return Concat(bytes, " B");
  if (bytes < 1 << 20) return Format(static_cast<double>(bytes) / (1 << 10), "KiB");
  if (bytes < 1 << 30) return Format(static_cast<double>(bytes) / (1 << 20), "MiB");
  return Format(static_cast<double>(bytes) / (1 << 30), "GiB");
}

std::string FormatMs(double ms) { return Format(ms, "ms"); }

}  // namespace tare::tools
