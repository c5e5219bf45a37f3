#include "runtime/huggingface/files.h"

#include "backend/formats/model_bytes.h"

namespace tare::hf {

bool IsListed(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::exists(std::filesystem::symlink_status(path, ignored));
}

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

Status WithJsonFile(const std::filesystem::path& path, const std::function<Status(const Fields&)>& read) {
  TARE_ASSIGN(const SharedBytes file, MapCheckpointFile(path));
  TARE_ASSIGN(const nlohmann::json json, ParseJsonObject(file.bytes).In(path.string()));
  Status first_error;
  const Status status = read(Fields(json, first_error));
  return (first_error.ok() ? status : first_error).In(path.string());
}

}  // namespace tare::hf
