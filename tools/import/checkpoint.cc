#include "tools/import/checkpoint.h"

#include "backend/formats/model_bytes.h"

namespace tare::tools {

Result<SharedBytes> MapCheckpointFile(const std::filesystem::path& path) {
  const std::string name = path.string();
  std::error_code error;
  if (!std::filesystem::exists(path, error) && !error) {
    return IoError(name, std::filesystem::is_symlink(path, error) ? " is a link to a missing file" : " is missing");
  }
  TARE_ASSIGN(const ModelBytes file, ModelBytes::FromPath(name));
  if (file.size() == 0) return BadModel(name, " is empty; download it again");
  if (HasTag(file.view.bytes, 0, "version https://git-lfs")) {
    return BadModel(name, " is a Git LFS pointer, not the file itself; run 'git lfs pull'");
  }
  return file.view;
}

Status CutShort(uint64_t size, uint64_t needed) {
  return BadModel("the file is cut short: it has ", size, " bytes, but needs at least ", needed, "; download it again");
}

}  // namespace tare::tools
