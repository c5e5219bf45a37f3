#pragma once

// Every model format opens as a ModelFile, and each of its methods reads as the same Graph, so nothing after this knows
// which format it came from. Opening parses only headers and tables. The weights stay in the file until the cache
// misses.

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backend/formats/model_bytes.h"
#include "backend/graph/graph.h"

namespace tare {

class Program;

// A .tare file, an ExecuTorch program with its data files, or a bare XNNPACK payload, packed or not. Calls may overlap.
class ModelFile {
 public:
  // Tells the formats apart by content, and reads no weights.
  static Result<std::unique_ptr<ModelFile>> Open(const ModelBytes& model, std::span<const ModelBytes> data = {});
  static Result<std::unique_ptr<ModelFile>> Open(const std::string& path, std::span<const std::string> data_paths = {});

  virtual ~ModelFile() = default;

  const std::vector<std::string>& methods() const { return methods_; }
  // A validated graph, which may outlive this. An empty name means "forward", or else the only method.
  Result<Graph> ReadMethod(std::string_view name = {}) const;
  Result<size_t> FindMethod(std::string_view name) const;
  // A blob that the file carries beside its graphs, such as "tokenizer". The result is a copy.
  virtual Result<ModelBytes> Metadata(std::string_view name) const { return Unsupported("the model has no ", name); }
  virtual bool HasMetadata(std::string_view /*name*/) const { return false; }

  // The model and then its data files. For a packed model, those that it was made from.
  std::span<const ModelBytes> files() const { return files_; }
  const PackedFile* packed() const { return packed_.get(); }  // null unless it is packed
  virtual const Program* program() const { return nullptr; }  // null unless the first file is one

 protected:
  std::vector<std::string> methods_;

 private:
  virtual Result<Graph> ReadGraph(size_t method) const = 0;

  std::vector<ModelBytes> files_;
  std::shared_ptr<const PackedFile> packed_;
};

}  // namespace tare
