#include "backend/formats/model_bytes.h"

#include "backend/base/block.h"

namespace tare {
namespace {

class FileSource final : public Source {
 public:
  explicit FileSource(std::unique_ptr<File> file) : file_(std::move(file)) {}

  Result<SharedBytes> Read(uint64_t offset, uint64_t size) const override {
    TARE_ASSIGN(Block block, Block::Allocate(size));
    TARE_TRY(file_->Read(offset, block.bytes()));
    return std::move(block).Share();
  }

 private:
  std::unique_ptr<File> file_;
};

}  // namespace

Result<ModelBytes> ModelBytes::FromPath(const std::string& path, FileSystem& file_system) {
  TARE_ASSIGN(std::unique_ptr<File> file, file_system.Open(path, FileSystem::Mode::kRead));
  TARE_ASSIGN(const uint64_t size, file->Size());
  return FromFile(path, std::move(file), 0, size);
}

Result<ModelBytes> ModelBytes::FromFile(std::string name, std::unique_ptr<File> file, uint64_t offset, uint64_t size) {
  TARE_ASSIGN(const uint64_t file_size, file->Size());
  if (!Fits(offset, size, file_size)) {
    return BadArgument(name, " has ", file_size, " bytes, too few for ", size, " at offset ", offset);
  }
  TARE_ASSIGN(SharedBytes view, file->Map(offset, size));
  return ModelBytes{std::move(name), std::move(view), std::make_shared<FileSource>(std::move(file)), offset};
}

ModelBytes ModelBytes::FromMemory(std::string name, SharedBytes memory) {
  auto source = std::make_shared<MemorySource>(memory);
  return {std::move(name), std::move(memory), std::move(source)};
}

Result<ModelBytes> ModelBytes::Part(uint64_t at, uint64_t length, std::string_view what) const {
  if (!Fits(at, length, size())) return BadModel(what, " runs past the end; the file is cut short or damaged");
  return ModelBytes{name, view.Slice(at, length), source, offset + at};
}

ModelBytes ModelBytes::PartAt(Bytes inside) const {
  const size_t at = inside.empty() ? 0 : inside.data() - view.bytes.data();
  return {name, view.Slice(at, inside.size()), source, offset + at};
}

Constant ModelBytes::AsConstant(std::string constant_name) const {
  return {.name = std::move(constant_name), .size = size(), .source = source, .offset = offset};
}

}  // namespace tare
