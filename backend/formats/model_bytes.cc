#include "backend/formats/model_bytes.h"

#include "backend/base/block.h"

namespace tare {
namespace {

class FileSource final : public Source {
 public:
  FileSource(std::string name, std::unique_ptr<File> file, const FileStamp& stamp)
      : name_(std::move(name)), file_(std::move(file)), stamp_(stamp) {}

  Result<SharedBytes> Read(uint64_t offset, uint64_t size) const override {
    TARE_ASSIGN(Block block, Block::Allocate(size));
    const Status read = file_->Read(offset, block.bytes());
    TARE_ASSIGN(const FileStamp stamp, file_->Stamp());
    if (stamp != stamp_) return IoError(name_, " has changed since it was opened; open it again");
    TARE_TRY(read);
    return std::move(block).Share();
  }

 private:
  std::string name_;
  std::unique_ptr<File> file_;
  FileStamp stamp_;
};

}  // namespace

Result<ModelBytes> ModelBytes::FromPath(const std::string& path, FileSystem& file_system) {
  TARE_ASSIGN(std::unique_ptr<File> file, file_system.Open(path, FileSystem::Mode::kRead));
  TARE_ASSIGN(const uint64_t size, file->Size());
  return FromFile(path, std::move(file), 0, size);
}

Result<ModelBytes> ModelBytes::FromFile(std::string name, std::unique_ptr<File> file, uint64_t offset, uint64_t size) {
  TARE_ASSIGN(const FileStamp stamp, file->Stamp());
  if (!Fits(offset, size, stamp.size)) {
    return BadArgument(name, " has ", stamp.size, " bytes, too few for ", size, " at offset ", offset);
  }
  TARE_ASSIGN(SharedBytes view, file->Map(offset, size));
  auto source = std::make_shared<FileSource>(name, std::move(file), stamp);
  return ModelBytes{std::move(name), std::move(view), std::move(source), offset, /*is_mapped=*/true};
}

ModelBytes ModelBytes::FromMemory(std::string name, SharedBytes memory) {
  auto source = std::make_shared<MemorySource>(memory);
  return {std::move(name), std::move(memory), std::move(source)};
}

ModelBytes ModelBytes::FromSource(std::string name, std::shared_ptr<const Source> source, uint64_t size) {
  return {.name = std::move(name), .source = std::move(source), .unviewed_size = size};
}

Result<ModelBytes> ModelBytes::Part(uint64_t at, uint64_t length, std::string_view what) const {
  if (!Fits(at, length, size())) return BadModel(what, " runs past the end; the file is cut short or damaged");
  if (unviewed_size != 0)
    return ModelBytes{.name = name, .source = source, .offset = offset + at, .unviewed_size = length};
  return ModelBytes{name, view.Slice(at, length), source, offset + at, is_mapped};
}

ModelBytes ModelBytes::PartAt(Bytes inside) const {
  const size_t at = inside.empty() ? 0 : inside.data() - view.bytes.data();
  return {name, view.Slice(at, inside.size()), source, offset + at, is_mapped};
}

Result<SharedBytes> ModelBytes::Head(uint64_t length) const {
  length = std::min(length, size());
  if (is_mapped || unviewed_size != 0) return source->ReadTables(offset, length);
  return view.Slice(0, length);
}

Result<ModelBytes> ModelBytes::Detached() const {
  constexpr uint64_t kLargestCopy = 16 << 20;
  if (unviewed_size == 0 && (!is_mapped || size() > kLargestCopy)) return *this;
  TARE_ASSIGN(SharedBytes copy, Head(size()));
  return ModelBytes{name, std::move(copy), source, offset};
}

Constant ModelBytes::AsConstant(std::string constant_name) const {
  return {.name = std::move(constant_name), .size = size(), .source = source, .offset = offset};
}

}  // namespace tare
