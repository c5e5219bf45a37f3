#include "backend/formats/model_file.h"

#include "backend/base/cpu_probe.h"
#include "backend/formats/named_data.h"
#include "backend/formats/payload_reader.h"
#include "backend/formats/program_reader.h"
#include "backend/formats/tare_file.h"
#include "backend/formats/versions.h"
#include "backend/graph/validate.h"
#include "backend/packed/packed_file.h"

namespace tare {
namespace {

class BarePayload final : public ModelFile {
 public:
  BarePayload(ModelBytes bytes, NamedData named) : bytes_(std::move(bytes)), named_(std::move(named)) {
    methods_ = {"forward"};
  }

 private:
  Result<Graph> ReadGraph(size_t) const override {
    TARE_ASSIGN(Payload payload,
                ReadPayload(bytes_, [&](std::string_view name, uint64_t) { return named_.Find(name); }));
    return std::move(payload.graph);
  }

  ModelBytes bytes_;
  NamedData named_;
};

Status NotAModel(Bytes bytes) {
  if (bytes.empty()) return BadModel("the file is empty");
  if (!VersionMark(bytes, 4, "FT").empty()) return BadModel("this is a data file; give it together with its .pte");
  if (const std::string mark = VersionMark(bytes, 4, "ET"); !mark.empty()) {
    return BadModel("the program has format version ", mark, "; this Tare reads ET12");
  }
  if (HasTag(bytes, 0, "version https://git-lfs")) return BadModel("this is a Git LFS pointer; run 'git lfs pull'");
  if (HasTag(bytes, 0, "GGUF")) return BadModel("this is a GGUF file; import it first, as with 'tare import'");
  return BadModel("not a .tare file or an ExecuTorch program (.pte)");
}

Result<std::unique_ptr<ModelFile>> OpenByContent(const ModelBytes& model, NamedData named) {
  constexpr size_t kLargestHeader = 64;  // of all the formats, which are told apart by their headers
  TARE_ASSIGN(const SharedBytes head, model.Head(kLargestHeader));
  const Bytes bytes = head.bytes;
  if (LooksLikeTareFile(bytes)) return OpenTareFile(model);
  if (HasTag(bytes, 4, "ET12")) return OpenProgram(model, std::move(named));
  if (LooksLikePayload(bytes)) return std::make_unique<BarePayload>(model, std::move(named));
  return NotAModel(bytes);
}

}  // namespace

Result<std::unique_ptr<ModelFile>> ModelFile::Open(const ModelBytes& model, std::span<const ModelBytes> data) {
  return CatchOutOfMemory([&]() -> Result<std::unique_ptr<ModelFile>> {
    std::vector<ModelBytes> files = {model};
    std::shared_ptr<const PackedFile> packed;
    TARE_ASSIGN(const SharedBytes head, model.Head(sizeof(PackedHeader)).In(model.name));
    if (PackedFile::LooksPacked(head.bytes)) {
      TARE_ASSIGN(packed, PackedFile::Open(model).In(model.name));
      files = packed->SourceFiles();  // An app may go on naming data files that are now inside.
    } else {
      files.insert(files.end(), data.begin(), data.end());
    }
    NamedData named;
    for (const ModelBytes& file : std::span(files).subspan(1)) TARE_TRY(named.AddDataFile(file).In(file.name));
    TARE_ASSIGN(std::unique_ptr<ModelFile> opened, OpenByContent(files[0], std::move(named)).In(model.name));
    opened->files_ = std::move(files);
    opened->packed_ = std::move(packed);
    return opened;
  });
}

Result<std::unique_ptr<ModelFile>> ModelFile::Open(const std::string& path, std::span<const std::string> data_paths) {
  return CatchOutOfMemory([&]() -> Result<std::unique_ptr<ModelFile>> {
    TARE_TRY(ProbeCpu());
    TARE_ASSIGN(const ModelBytes model, ModelBytes::FromPath(path));
    std::vector<ModelBytes> data;
    for (const std::string& data_path : data_paths) {
      TARE_ASSIGN(data.emplace_back(), ModelBytes::FromPath(data_path));
    }
    return Open(model, data);
  });
}

Result<size_t> ModelFile::FindMethod(std::string_view name) const {
  if (name.empty() && methods_.size() == 1) return size_t{0};
  const std::string_view wanted = name.empty() ? "forward" : name;
  if (const auto found = std::ranges::find(methods_, wanted); found != methods_.end()) {
    return static_cast<size_t>(found - methods_.begin());
  }
  return BadArgument("there is no method '", wanted, "'; the model has: ", Join(methods_));
}

Result<Graph> ModelFile::ReadMethod(std::string_view name) const {
  return CatchOutOfMemory([&]() -> Result<Graph> {
    TARE_ASSIGN(const size_t method, FindMethod(name));
    TARE_TRY(files_[0].Head(0).status());  // has it changed? A large table is still mapped
    TARE_ASSIGN(Graph graph, ReadGraph(method).In("method '", methods_[method], "'"));
    TARE_TRY(Validate(graph).In("method '", methods_[method], "'"));
    graph.packed = packed_;
    if (packed_ != nullptr) graph.packed_code_order = packed_->table().code_order;
    return graph;
  });
}

}  // namespace tare
