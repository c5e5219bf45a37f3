#include "tools/cli/scratch_cache.h"

#include "backend/cache/replacement.h"
#include "backend/cache/use_log.h"

namespace tare::tools {

Result<std::unique_ptr<ScratchCache>> ScratchCache::Make(const std::filesystem::path& parent) {
  auto scratch = std::make_unique<ScratchCache>();
  TARE_ASSIGN(ScratchFolder folder, ScratchFolder::Make(parent));
  scratch->folder_.emplace(std::move(folder));
  const std::string path = scratch->path();
  scratch->cleanup_.Watch({path, cache::UseLog::PathBeside(path), cache::Replacement::PathBeside(path),
                           scratch->model_path(), scratch->model_path() + ".partial",
                           std::filesystem::path(path).parent_path()});
  return scratch;
}

}  // namespace tare::tools
