#include "tools/cli/scratch_cache.h"

namespace tare::tools {

Result<std::unique_ptr<ScratchCache>> ScratchCache::Make(const std::filesystem::path& parent) {
  auto scratch = std::make_unique<ScratchCache>();
  TARE_ASSIGN(ScratchFolder folder, ScratchFolder::Make(parent));
  scratch->folder_.emplace(std::move(folder));
  const std::string path = scratch->path();
  // With the files that Tare keeps beside a cache, which docs/cache.md lists.
  scratch->cleanup_.Watch({path, path + ".used", path + ".tare-copy", scratch->model_path(),
                           scratch->model_path() + ".partial", std::filesystem::path(path).parent_path()});
  return scratch;
}

}  // namespace tare::tools
