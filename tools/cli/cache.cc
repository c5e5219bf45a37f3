#include <filesystem>

#include "tools/cli/app.h"

namespace tare::tools {
namespace {

void Print(const tare_cache_info& info, const std::vector<std::string>& damage, bool json) {
  if (json) {
    return PrintJson({{"path", info.path},
                      {"file_bytes", info.file_bytes},
                      {"entries", info.entries},
                      {"entry_bytes", info.entry_bytes},
                      {"synced_bytes", info.synced_bytes},
                      {"damage", damage}});
  }
  PrintLine(info.path, ": ", info.entries, " entries of ", FormatBytes(info.entry_bytes), " in a file of ",
            FormatBytes(info.file_bytes));
  for (const std::string& fault : damage) PrintLine("  ", fault);
}

}  // namespace

Status MaintainCache(CacheAction action, const LoadFlags& flags) {
  TARE_ASSIGN(const std::string path, CachePath(flags));
  if (std::error_code error; action == CacheAction::kClear && !std::filesystem::exists(path, error) && !error) {
    Print({.path = path.c_str()}, {}, flags.json);
    return {};
  }
  TARE_ASSIGN(
      Context context,
      Checked(Context::Create({.threads = 1, .cache = tare_path(path.c_str()), .flags = TARE_OPEN_EXISTING_CACHE})));
  if (action == CacheAction::kPrune) TARE_TRY(Checked(context.PruneCache(flags.options.context.cache_max_bytes)));
  std::vector<std::string> damage;
  TARE_ASSIGN(tare_cache_info info, Checked(context.InspectCache(action == CacheAction::kVerify, damage)));
  if (action == CacheAction::kClear) {
    TARE_TRY(Checked(context.ClearCache()));
    info = {.path = info.path};
    damage.clear();
  }
  Print(info, damage, flags.json);
  if (action != CacheAction::kVerify || damage.empty()) return {};
  return IoError("the cache is damaged. Loads repair what they use, and 'tare cache prune' drops the rest");
}

}  // namespace tare::tools
