#include "tools/tensors/files.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>

namespace tare::tools {
namespace {

struct Close {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using Stream = std::unique_ptr<std::FILE, Close>;

}  // namespace

Result<std::string> ReadWholeFile(const std::string& path) {
  const Stream file(std::fopen(path.c_str(), "rb"));
  if (file == nullptr) return IoError("cannot open ", path, ": ", std::strerror(errno));
  std::string contents;
  std::array<char, 1 << 16> buffer;
  while (const size_t count = std::fread(buffer.data(), 1, buffer.size(), file.get()))
    contents.append(buffer.data(), count);
  if (std::ferror(file.get()) != 0) return IoError("cannot read ", path, ": ", std::strerror(errno));
  return contents;
}

Status WriteWholeFile(const std::string& path, std::string_view contents) {
  const Stream file(std::fopen(path.c_str(), "wb"));
  const bool written = file != nullptr &&
                       std::fwrite(contents.data(), 1, contents.size(), file.get()) == contents.size() &&
                       std::fflush(file.get()) == 0;
  return written ? Status() : IoError("cannot write ", path, ": ", std::strerror(errno));
}

Status MakeFolders(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  return error ? IoError("cannot make the folder ", path.string(), ": ", error.message()) : Status();
}

Result<ScratchFolder> ScratchFolder::Make(const std::filesystem::path& parent) {
  std::error_code ignored;
  std::string pattern = (parent.empty() ? std::filesystem::temp_directory_path(ignored) : parent) / "tare-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr)
    return IoError("cannot make a folder like ", pattern, ": ", std::strerror(errno));
  return ScratchFolder(pattern);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  if (!path_.empty()) std::filesystem::remove_all(path_, ignored);
}

}  // namespace tare::tools
