#include <filesystem>

#include "tools/cli/loader.h"
#include "tools/cli/report.h"

namespace tare::tools {
namespace {

void Print(const CacheInfo& info, bool json) {
  if (json) {
    return PrintJson({{"path", info.path},
                      {"file_bytes", info.file_bytes},
                      {"entries", info.entries},
                      {"entry_bytes", info.entry_bytes},
                      {"synced_bytes", info.synced_bytes},
                      {"damage", info.damage}});
  }
  PrintLine(info.path, ": ", info.entries, " entries of ", FormatBytes(info.entry_bytes), " in a file of ",
            FormatBytes(info.file_bytes));
  for (const std::string& damage : info.damage) PrintLine("  ", damage);
}

}  // namespace

Status TendCache(CacheAction action, const LoadFlags& flags) {
  std::string path = flags.cache_path;
  if (path.empty()) {
    TARE_ASSIGN(path, DefaultCachePath());
  }
  if (std::error_code error; action == CacheAction::kClear && !std::filesystem::exists(path, error) && !error) {
    Print({.path = path}, flags.json);
    return {};
  }
  WeightCache cache(path, {.create = false});
  TARE_ASSIGN(CacheInfo info, action == CacheAction::kVerify ? cache.Verify() : cache.Info());
  if (action == CacheAction::kPrune) {
    TARE_TRY(cache.Prune(flags.cache_max_bytes.value_or(cache::kUnlimited)));
    TARE_ASSIGN(info, cache.Info());
  } else if (action == CacheAction::kClear) {
    TARE_TRY(cache.Clear());
    info = {.path = info.path};
  }
  Print(info, flags.json);
  if (action != CacheAction::kVerify || info.damage.empty()) return {};
  return IoError("the cache is damaged. Loads repair what they use, and 'tare cache prune' drops the rest");
}

}  // namespace tare::tools
