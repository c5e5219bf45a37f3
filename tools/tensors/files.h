#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "backend/base/status.h"

namespace tare::tools {

Result<std::string> ReadWholeFile(const std::string& path);
Status WriteWholeFile(const std::string& path, std::string_view contents);
Status MakeFolders(const std::filesystem::path& path);

// A new folder that is removed with all it holds.
class ScratchFolder {
 public:
  static Result<ScratchFolder> Make(const std::filesystem::path& parent = {});
  ScratchFolder(ScratchFolder&& other) noexcept { path_.swap(other.path_); }
  ~ScratchFolder();

  std::string operator/(std::string_view name) const { return path_ / name; }

 private:
  explicit ScratchFolder(std::filesystem::path path) : path_(std::move(path)) {}

  std::filesystem::path path_;
};

}  // namespace tare::tools
